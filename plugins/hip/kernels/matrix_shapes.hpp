// The compiled forms of `mfma` and `wmma`. The host and the device both read this file.
#pragma once

#include "cuda_hip/kernels/matmul_parameters.hpp"

/// X(input type, a `TileShape`). The number of planes along n follows from the plane's size.
#define CUBEDOCK_MATRIX_SHAPES(X, type, k) X(type, 128, 128, k, 2, 0, 1) X(type, 64, 64, k, 2, 0, 1)
#define CUBEDOCK_WMMA_SHAPES(X) \
  CUBEDOCK_MATRIX_SHAPES(X, f16, 32) CUBEDOCK_MATRIX_SHAPES(X, bf16, 32)
#define CUBEDOCK_MFMA_SHAPES(X) CUBEDOCK_WMMA_SHAPES(X) CUBEDOCK_MATRIX_SHAPES(X, f32, 16)

namespace cubedock::gpu {

inline constexpr int matrix_units = 256;

}  // namespace cubedock::gpu
