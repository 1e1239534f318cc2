// The compiled forms of `mma`, and their shared memory. The host and the device both read this
// file.
#pragma once

#include "common/kernels/matmul_parameters.hpp"

#include <algorithm>

/// X(cubes that fit a multiprocessor, input type, a `TileShape` whose parts are planes)
#define CUBEDOCK_MMA_SHAPES_16(X, type) \
  X(2, type, 128, 128, 64, 2, 4, 1)     \
  X(3, type, 128, 64, 32, 4, 2, 1)      \
  X(3, type, 64, 128, 32, 2, 4, 1)      \
  X(2, type, 64, 64, 64, 2, 2, 2)       \
  X(3, type, 32, 32, 128, 2, 1, 4)      \
  X(3, type, 16, 64, 128, 1, 2, 4)      \
  X(3, type, 64, 16, 128, 2, 1, 4)      \
  X(3, type, 16, 16, 128, 1, 1, 8)
#define CUBEDOCK_MMA_SHAPES(X)    \
  CUBEDOCK_MMA_SHAPES_16(X, f16)  \
  CUBEDOCK_MMA_SHAPES_16(X, bf16) \
  X(2, f64, 32, 32, 32, 2, 2, 2)  \
  X(2, f64, 64, 64, 16, 4, 2, 1)

namespace cubedock::gpu {

inline constexpr int mma_units = 256;
inline constexpr int mma_max_stages = 8;
inline constexpr int tiny_mma_planes = 4;
inline constexpr int tiny_mma_matrices = 4;  ///< Of a plane.

/// The bytes from one line of a stage to the next. The padding spreads a fragment over all banks,
/// and holds the end of a line that was read from an earlier, aligned address.
constexpr int line_pitch(int length, int element_size) {
  return length * element_size + (element_size == 8 ? 32 : 16);
}

/// The bytes of one operand's stage, whichever way its lines run.
constexpr int stage_size(int extent, int depth, int element_size) {
  return std::max(extent * line_pitch(depth, element_size),
                  depth * line_pitch(extent, element_size));
}

constexpr int stage_size(TileShape shape, int element_size) {
  return stage_size(shape.m, shape.k, element_size) + stage_size(shape.n, shape.k, element_size);
}

inline constexpr int mma_sums_padding = 8;

constexpr int sums_size(TileShape shape, int element_size) {
  return shape.parts_k * shape.m * (shape.n + mma_sums_padding) * std::max(element_size, 4);
}

}  // namespace cubedock::gpu
