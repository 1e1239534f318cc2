// Attention's reference, on a call in the form of plugin_attention.h.
#pragma once

#include "operations/attention/reference.hpp"

#include <cubedock/plugin_attention.h>

#include <cstring>

namespace cubedock::operations::attention {

/// It points into `operands`, and into the host memory at which they start.
inline Reference reference_for(const cubedock_operand* operands,
                               const std::vector<const std::byte*>& starts,
                               const cubedock_attention_settings& settings,
                               const cubedock_scalar* scalars) {
  const auto dtype_of = [=](Operand operand) {
    return static_cast<DType>(operands[operand].dtype);
  };
  const auto has = [=](Operand operand) { return operands[operand].alignment != 0; };
  const auto read = [](DType dtype, const std::byte* place) {
    return visit_dtype(dtype, [&](auto element) {
      std::memcpy(&element, place, sizeof element);
      return static_cast<double>(element);
    });
  };
  const auto input = [=](Operand operand, const Reference::Place& at) {
    const std::uint64_t* strides = operands[operand].strides;
    const DType dtype = dtype_of(operand);
    const std::byte* line =
        starts[operand] +
        size_of(dtype) * (at[0] * strides[0] + at[1] * strides[1] + at[2] * strides[2]);
    if (dtype != DType::U8) return read(dtype, line + size_of(dtype) * at[3] * strides[3]);
    const std::byte* block = line + at[3] / 32 * 34;
    return read(DType::F16, block) * read(DType::I8, block + 2 + at[3] % 32);
  };
  const std::uint64_t *q = operands[Q].shape, *k = operands[K].shape;
  const DType factors = factor_dtype_of(dtype_of(Q), dtype_of(K));
  return {.input = input,
          .form = {.factor_dtype = factors,
                   .head_size = static_cast<int>(q[3]),
                   .group = static_cast<std::int64_t>(q[1] / k[1]),
                   .page_size = static_cast<std::int64_t>(has(Table) ? k[2] : 0),
                   .is_causal = settings.is_causal != 0,
                   .has_window = settings.window != 0,
                   .has_softcap = settings.has_softcap != 0,
                   .has_mask = has(Mask),
                   .has_sinks = has(Sinks),
                   .has_lengths = has(Lengths)},
          .queries = q[2],
          .capacity = k[2] * (has(Table) ? operands[Table].shape[1] : 1),
          .window = settings.window,
          .scale = scalars[CUBEDOCK_ATTENTION_SCALE].real,
          .softcap = scalars[CUBEDOCK_ATTENTION_SOFTCAP].real,
          .has_boolean_mask = has(Mask) && dtype_of(Mask) == DType::Bool,
          .rounds_operands = dtype_of(Q) != factors || dtype_of(K) != factors};
}

/// For each element of the result, in row-major order.
inline std::vector<detail::Expected> expect_all(const Reference& reference,
                                                const cubedock_operand& result) {
  const std::uint64_t* shape = result.shape;
  std::vector<detail::Expected> all;
  for (std::uint64_t row = 0; row < shape[0] * shape[1] * shape[2]; ++row) {
    const std::uint64_t head = row / shape[2];
    const auto seen = reference.weigh(head / shape[1], head % shape[1], row % shape[2]);
    for (std::uint64_t column = 0; column < shape[3]; ++column) {
      all.push_back(reference.expect(seen, column));
    }
  }
  return all;
}

}  // namespace cubedock::operations::attention
