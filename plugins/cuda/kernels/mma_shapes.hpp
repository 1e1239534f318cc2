// The compiled forms of the kernels for tensor cores, and their shared memory. The host and the
// device both read this file.
#pragma once

#include "cuda_hip/kernels/matmul_parameters.hpp"

#include <algorithm>

/// X(cubes that fit a multiprocessor, input type, a `TileShape` whose parts are planes)
#define CUBEDOCK_MMA_SHAPES_16(X, type) \
  X(2, type, 128, 128, 64, 2, 4, 1)     \
  X(3, type, 128, 64, 32, 4, 2, 1)      \
  X(3, type, 64, 128, 32, 2, 4, 1)      \
  X(2, type, 64, 128, 64, 2, 4, 1)      \
  X(2, type, 128, 64, 64, 4, 2, 1)      \
  X(3, type, 32, 128, 64, 1, 8, 1)      \
  X(3, type, 128, 32, 64, 8, 1, 1)      \
  X(2, type, 64, 64, 64, 2, 2, 2)       \
  X(3, type, 32, 32, 128, 2, 1, 4)      \
  X(3, type, 16, 64, 128, 1, 2, 4)      \
  X(3, type, 64, 16, 128, 2, 1, 4)      \
  X(3, type, 16, 16, 128, 1, 1, 8)
#define CUBEDOCK_MMA_SHAPES(X)    \
  CUBEDOCK_MMA_SHAPES_16(X, f16)  \
  CUBEDOCK_MMA_SHAPES_16(X, bf16) \
  X(2, f64, 32, 32, 32, 2, 2, 2)  \
  X(2, f64, 64, 64, 16, 4, 2, 1)  \
  X(2, f32, 64, 64, 32, 4, 2, 1)

/// X(columns of a tile of `shallow`)
#define CUBEDOCK_SHALLOW_WIDTHS(X) X(32) X(64) X(128)

namespace cubedock::gpu {

inline constexpr int mma_units = 256;
inline constexpr int mma_max_stages = 8;
inline constexpr int tiny_mma_planes = 4;
inline constexpr int tiny_mma_matrices = 4;  ///< Of a plane.
inline constexpr int shallow_tile_m = 128;
inline constexpr int shallow_depth = 32;
inline constexpr int shallow_chunk = 8;  ///< Elements that one instruction stores.
constexpr unsigned shallow_resident_cubes(unsigned tile_n) { return tile_n < 128 ? 4 : 3; }

/// Whether `shallow` can take its quick way to D.
constexpr bool stores_chunks(const MatmulParameters& p) {
  return !p.fused && p.output != DType::F32 && p.d.column_stride == 1;
}

/// Where an element lies in a step of `shallow`. The padding spreads lines that lie eight apart
/// over the banks.
constexpr unsigned shallow_offset(unsigned line, unsigned k) {
  return 2 * (line * shallow_depth + k) + line / 8 * 16;
}

/// B has the lines of one more chunk, since a plane's window starts up to that much early.
constexpr unsigned shallow_step_size(unsigned tile_n) {
  return shallow_offset(shallow_tile_m + tile_n + shallow_chunk, 0);
}

/// The bytes from one line of a stage to the next. The padding spreads a fragment over all banks,
/// and holds the end of a line that was read from an earlier, aligned address.
constexpr int line_pitch(int length, int element_size) {
  return length * element_size +
         (element_size == 8 || (element_size == 4 && length > 32) ? 32 : 16);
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
