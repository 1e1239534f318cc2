// The compiled forms of the kernels for plain units. The host and the device both read this file.
#pragma once

#include "cuda_hip/kernels/matmul_parameters.hpp"

#define CUBEDOCK_INPUT_TYPES(X) X(f32) X(f16) X(bf16) X(f64) X(e4m3) X(i8)

// AMD's compiler cannot keep 128 sums and their factors in one unit's registers.
#if defined(__HIP_PLATFORM_AMD__) || defined(__HIP_PLATFORM_NVIDIA__)
#define CUBEDOCK_LARGE_TILE_PARTS_M 16
#else
#define CUBEDOCK_LARGE_TILE_PARTS_M 8
#endif

/// X(cubes that fit a multiprocessor, input type, a `TileShape` whose parts are units)
#define CUBEDOCK_TILED_SHAPES(X)                              \
  X(2, f32, 128, 128, 16, CUBEDOCK_LARGE_TILE_PARTS_M, 16, 1) \
  X(4, f32, 64, 64, 16, 16, 8, 1)                             \
  X(4, f16, 64, 64, 16, 16, 8, 1)                             \
  X(4, bf16, 64, 64, 16, 16, 8, 1)                            \
  X(4, e4m3, 64, 64, 16, 16, 8, 1)                            \
  X(4, i8, 64, 64, 16, 16, 8, 1)                              \
  X(3, f64, 64, 64, 8, 16, 8, 1)

namespace cubedock::gpu {

/// The most rows of a tile whose sums a staged kernel holds in shared memory at once.
inline constexpr int strip_height = 64;

/// In `few_rows` and `tiny`, a unit multiplies blocks of 4 x 4.
inline constexpr TileShape few_rows_shape{4, 32, 128, 1, 8, 32};
constexpr unsigned few_rows_resident_cubes(std::uint64_t element_size) {
  return element_size == 8 ? 2 : 3;
}
inline constexpr int tiny_units = 128;

}  // namespace cubedock::gpu
