// The one argument of the transform kernels. The host and the device both read this file.
#pragma once

#include "cuda_hip/kernels/divisor.hpp"

#include <cubedock/dtype.hpp>
#include <cubedock/plugin.h>

#include <cstddef>
#include <cstdint>

namespace cubedock::gpu {

inline constexpr int transform_units = 256;
inline constexpr int transform_run = 8;  ///< Elements that a unit moves.
inline constexpr int transpose_side = 64;
inline constexpr int transpose_units = transpose_side * transpose_side / transform_run;

/// Axes are listed from the fastest. A transposition has the source's fastest axis second.
struct TransformParameters {
  struct Side {
    std::byte* data;  ///< Null for the source of a fill.
    std::uint64_t strides[CUBEDOCK_MAX_RANK];
    DType dtype;
  };

  Side destination, source;
  std::uint64_t extents[2];           ///< Of the first two axes.
  Divisor shares[CUBEDOCK_MAX_RANK];  ///< Among how many units or cubes each axis is shared out.
  std::uint32_t rank;
  std::uint64_t fill_bits;  ///< The element, repeated.
};

}  // namespace cubedock::gpu
