// The order of fragment loads and multiplies within a partition.
#pragma once

#include "kernels/platform.cuh"

#include <cubedock/vocabulary.hpp>

namespace cubedock::gpu {

/// Runs `multiply(i, j, left(i, k), right(j, k))` over M x N x K tiles. At each k all the left
/// fragments are loaded, and the right ones pass through one or two sets of registers.
template <PartitionBuffering Buffering, int M, int N, int K, class Left, class Right,
          class Multiply>
CUBEDOCK_DEVICE void multiply_partition(const Left& left, const Right& right,
                                        const Multiply& multiply) {
  constexpr int buffers = Buffering == PartitionBuffering::Double ? 2 : 1;
  decltype(left(0, 0)) lefts[M];
  decltype(right(0, 0)) rights[buffers];
  if (buffers == 2) rights[0] = right(0, 0);
#pragma unroll
  for (int step = 0; step < N * K; ++step) {
    if (step % N == 0) {
#pragma unroll
      for (int i = 0; i < M; ++i) lefts[i] = left(i, step / N);
    }
    const int ahead = step + buffers - 1;
    if (ahead < N * K) rights[ahead % buffers] = right(ahead % N, ahead / N);
#pragma unroll
    for (int i = 0; i < M; ++i) multiply(i, step % N, lefts[i], rights[step % buffers]);
  }
}

}  // namespace cubedock::gpu

/// Defines `<name>_<type>_<m>x<n>x<k>_single` and `_double`, which call `run_<name>`.
#define CUBEDOCK_BUFFERED_KERNELS(name, units, resident_cubes, type, m, n, k, ...)    \
  CUBEDOCK_KERNEL(units, resident_cubes)                                              \
  name##_##type##_##m##x##n##x##k##_single(CUBEDOCK_BY_VALUE MatmulParameters p) {    \
    run_##name<type, TileShape{m, n, k, __VA_ARGS__}, PartitionBuffering::Single>(p); \
  }                                                                                   \
  CUBEDOCK_KERNEL(units, resident_cubes)                                              \
  name##_##type##_##m##x##n##x##k##_double(CUBEDOCK_BY_VALUE MatmulParameters p) {    \
    run_##name<type, TileShape{m, n, k, __VA_ARGS__}, PartitionBuffering::Double>(p); \
  }
