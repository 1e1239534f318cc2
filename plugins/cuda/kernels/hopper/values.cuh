// A unit's values, which lie as accumulators do: where each belongs, and what its bits mean.
#pragma once

#include "kernels/hopper/barrier.cuh"
#include "kernels/hopper/scheduler.cuh"

#include <type_traits>

namespace cubedock::gpu::hopper {

/// Where a unit's first value lies, given the corner of its plane's rows.
__device__ inline Position first_of_unit(Position corner) {
  return corner.moved(lane() / 4, lane() % 4 * 2);
}

/// 0 for the row of a unit's first value, and 1 for the row eight below.
__device__ constexpr int half_of(int index) { return index / 2 % 2; }
/// Counted from the column of a unit's first value.
__device__ constexpr int column_of(int index) { return index / 4 * 8 + index % 2; }

/// A `Number` is float, or std::uint32_t for i32, whose sums wrap.
template <class Number>
__device__ Number from_bits(std::uint32_t bits) {
  if constexpr (std::is_same_v<Number, float>) return __uint_as_float(bits);
  return bits;
}
__device__ inline std::uint32_t to_bits(float number) { return __float_as_uint(number); }
__device__ inline std::uint32_t to_bits(std::uint32_t number) { return number; }

/// Sets each value to `function(value, index)`.
template <class Number, int Count, class Function>
__device__ void update(std::uint32_t (&values)[Count], const Function& function) {
#pragma unroll
  for (int i = 0; i < Count; ++i) values[i] = to_bits(function(from_bits<Number>(values[i]), i));
}

/// The bits of an f32 that equals an f16 or a bf16.
__device__ inline std::uint32_t widen(std::uint16_t element, DType dtype) {
  std::uint32_t from_f16;
  asm("cvt.f32.f16 %0, %1;" : "=r"(from_f16) : "h"(element));
  return dtype == DType::F16 ? from_f16 : std::uint32_t{element} << 16;
}

/// Rounds neighbours to f16 or bf16, two to a word.
template <int Count>
__device__ void pack(std::uint32_t* words, const std::uint32_t (&values)[Count], DType dtype) {
  if (dtype == DType::BF16) {
#pragma unroll
    for (int i = 0; i < Count; i += 2) {
      asm("cvt.rn.bf16x2.f32 %0, %2, %1;"
          : "=r"(words[i / 2])
          : "r"(values[i]), "r"(values[i + 1]));
    }
  } else {
#pragma unroll
    for (int i = 0; i < Count; i += 2) {
      asm("cvt.rn.f16x2.f32 %0, %2, %1;" : "=r"(words[i / 2]) : "r"(values[i]), "r"(values[i + 1]));
    }
  }
}

}  // namespace cubedock::gpu::hopper
