// How far a right product may lie from the one computed in f64.
#pragma once

#include "io/elements.hpp"

#include <cubedock/vocabulary.hpp>

#include <cstdint>

namespace cubedock::tool {

/// The error allowed in a sum of `k` products, relative to their magnitude, before it is rounded to
/// the output's type.
[[nodiscard]] constexpr double accumulation_tolerance(DType dtype, Precision precision,
                                                      std::uint64_t k) {
  if (dtype == DType::I8) return 0;
  // Matrix units truncate where they add, so the error grows with k and not with its root.
  const double additions = static_cast<double>(k) / 2 + 64;
  if (dtype == DType::F64) return additions * 0x1p-53;
  // For e4m3 they also add a tile's products with fewer bits than f32 has.
  const bool short_mantissa =
      dtype == DType::E4M3 || (dtype == DType::F32 && precision == Precision::Tf32);
  return additions * 0x1p-24 + (short_mantissa ? 0x1p-7 : 0);
}

/// Whether some number within `tolerance` of `expected` rounds to `actual` in `dtype`.
[[nodiscard]] inline bool rounds_from_within(DType dtype, double actual, double expected,
                                             double tolerance) {
  // Devices may flush what is below f32's smallest normal number.
  if (tolerance > 0 && dtype != DType::F64) tolerance += 0x1p-120;
  return rounded_to(dtype, expected - tolerance) <= actual &&
         actual <= rounded_to(dtype, expected + tolerance);
}

}  // namespace cubedock::tool
