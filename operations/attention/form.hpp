// What a call of attention is, to its kernels and its reference.
//
// The queries of all the heads that share a head of keys are that head's *rows*. The heads move
// fastest, so neighbouring rows see nearly the same keys.
#pragma once

#include <cubedock/dtype.hpp>

#include <cstdint>

namespace cubedock::operations::attention {

enum Operand : std::uint8_t { Y, Q, K, V, Mask, Sinks, Lengths, Table };

/// A kernel's arguments: the operands, and then these.
enum Argument : std::uint8_t {
  PartSums = Table + 1,
  PartSoftmax,
  Capacity,
  Window,
  Scale,
  Softcap
};

inline constexpr std::uint64_t max_head_size = 256;

/// The narrowest type in which a kernel may multiply. Keys of u8 are blocks of Q8_0.
constexpr DType factor_dtype_of(DType queries, DType keys) {
  return queries != DType::F32 ? queries : keys == DType::U8 ? DType::F16 : keys;
}

/// What a kernel's code depends on, beside its arguments' types.
struct Form {
  DType factor_dtype{};
  int head_size = 0, value_size = 0;
  std::int64_t group = 1;      ///< The heads that share one of keys
  std::int64_t page_size = 0;  ///< 0 where there is no table
  bool is_causal = false, has_window = false, has_softcap = false;
  bool has_mask = false, has_sinks = false, has_lengths = false;
  bool has_q8_0_keys = false, has_q8_0_values = false;

  /// Any within a sequence's length.
  [[nodiscard]] bool hides_keys() const { return is_causal || has_window || has_mask; }
};

/// How the work is cut up. A cube takes some rows, and one part of the keys that they see.
struct Tiling {
  int rows = 1;
  int keys = 1;  ///< Those that it takes in one step
  int units = 1;
  /// Whether neighbouring units should have neighbouring elements, as the lanes of a processor's
  /// vectors should. Otherwise each moves 16 bytes.
  bool is_by_element = false;
  /// With several parts, a kernel leaves its sums in scratch memory, and another merges them.
  std::uint64_t parts = 1;

  [[nodiscard]] int width_for(DType dtype) const {
    return is_by_element ? 1 : static_cast<int>(16 / size_of(dtype));
  }
};

}  // namespace cubedock::operations::attention
