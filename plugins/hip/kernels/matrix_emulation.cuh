// The matrix instructions emulated from their documented lane layouts, so that the kernels run on
// an NVIDIA card. A whole cube calls each together. Part of matrix_instructions.cuh.
#pragma once

#include "kernels/matrix_shapes.hpp"

namespace cubedock::gpu {

/// `k_of(group, i)` is the position of an operand's element i, and `row_of(group, i)` the row of
/// sum i. Where lanes that must hold copies disagree, the sums become NaN.
template <int PlaneSize, int Depth, class T, int Length, int SumCount, class KOf, class RowOf>
__device__ __noinline__ Registers<f32, SumCount> emulate(Registers<T, Length> a,
                                                         Registers<T, Length> b,
                                                         Registers<f32, SumCount> sums, KOf k_of,
                                                         RowOf row_of) {
  __shared__ T tiles[matrix_units / PlaneSize][2][16][Depth];
  auto& [left, right] = tiles[threadIdx.x / PlaneSize];
  const unsigned line = threadIdx.x % 16;
  const unsigned group = threadIdx.x % PlaneSize / 16;
  __syncthreads();
  for (int i = 0; i < Length; ++i) {
    left[line][k_of(group, i)] = a.values[i];
    right[line][k_of(group, i)] = b.values[i];
  }
  __syncthreads();

  const auto same = [](T x, T y) { return __float_as_uint(widen(x)) == __float_as_uint(widen(y)); };
  bool agree = true;
  for (int i = 0; i < Length; ++i) {
    agree &= same(left[line][k_of(group, i)], a.values[i]) &&
             same(right[line][k_of(group, i)], b.values[i]);
  }
#pragma unroll 1
  for (int k = 0; k < Depth; ++k) {
    const f32 factor = agree ? widen(right[line][k]) : nanf("");
    for (int i = 0; i < SumCount; ++i) {
      sums.values[i] = fmaf(widen(left[row_of(group, i)][k]), factor, sums.values[i]);
    }
  }
  return sums;
}

template <class T>
CUBEDOCK_DEVICE auto mfma_16x16x16(Registers<T, 4> a, Registers<T, 4> b, Registers<f32, 4> sums) {
  const auto position = [](unsigned group, int i) { return 4 * group + i; };
  return emulate<64, 16>(a, b, sums, position, position);
}

CUBEDOCK_DEVICE auto mfma_16x16x4(f32 a, f32 b, Registers<f32, 4> sums) {
  return emulate<64, 4>(
      Registers<f32, 1>{a}, Registers<f32, 1>{b}, sums, [](unsigned group, int) { return group; },
      [](unsigned group, int i) { return 4 * group + i; });
}

template <class T>
CUBEDOCK_DEVICE auto wmma_gfx11(Registers<T, 16> a, Registers<T, 16> b, Registers<f32, 8> sums) {
  return emulate<32, 16>(
      a, b, sums, [](unsigned, int i) { return i; },
      [](unsigned group, int i) { return 2 * i + group; });
}

template <class T>
CUBEDOCK_DEVICE auto wmma_gfx12(Registers<T, 8> a, Registers<T, 8> b, Registers<f32, 8> sums) {
  return emulate<32, 16>(
      a, b, sums, [](unsigned group, int i) { return 8 * (i / 4) + 4 * group + i % 4; },
      [](unsigned group, int i) { return 8 * group + i; });
}

}  // namespace cubedock::gpu
