// A call of attention that the tensor cores can run.
#pragma once

#include "kernels/attention/arguments.hpp"

#include <cubedock/plugin_attention.h>
#include <cubedock/sdk/operation.hpp>

#include <array>

namespace cubedock::gpu::attention {

/// In the order of plugin_attention.h
inline constexpr std::array operand_lines{&Arguments::y,       &Arguments::q,    &Arguments::k,
                                          &Arguments::v,       &Arguments::mask, &Arguments::sinks,
                                          &Arguments::lengths, &Arguments::table};

struct Problem {
  /// Refuses what no kernel here takes.
  explicit Problem(const sdk::OperationProblem& given);

  [[nodiscard]] bool has(std::size_t operand) const { return operands[operand].present(); }
  [[nodiscard]] bool is_paged() const { return has(CUBEDOCK_ATTENTION_TABLE); }
  [[nodiscard]] bool is_quantized() const { return call.k.dtype == DType::U8; }
  [[nodiscard]] std::uint64_t rows() const { return batch * call.heads * call.queries; }
  /// The bytes of one key and its value.
  [[nodiscard]] double key_size() const {
    return (call.head_size + call.value_size) * (is_quantized() ? 34.0 / 32 : 2);
  }
  [[nodiscard]] double cache_size() const {
    return static_cast<double>(batch * kv_heads) * call.capacity * key_size();
  }

  std::array<sdk::Operand, CUBEDOCK_ATTENTION_OPERAND_COUNT> operands{};
  Arguments call;  ///< All but the addresses, the scalars, and what depends on a tiling
  DType dtype;     ///< Of what is multiplied
  std::uint64_t batch, kv_heads;
  bool has_softcap;
};

}  // namespace cubedock::gpu::attention
