// Rope's kernel. A unit turns a few neighbouring pairs in each of a few heads.
#pragma once

#include "operation/portable.hpp"

namespace cubedock::operations::rope {

enum Operand : std::uint8_t { Y, X, Positions, Frequencies };

/// The type that it computes in.
[[nodiscard]] constexpr DType real_for(DType x) { return x == DType::F64 ? x : DType::F32; }

/// A problem's layouts are [..., heads, size], and those of its positions [..., heads].
struct Geometry {
  std::uint64_t pairs = 0;
  bool interleaved = false;
  std::uint32_t width = 1;  ///< A unit's pairs in one head. It divides `pairs`.
  std::uint32_t count = 1;  ///< A unit's heads
  std::uint32_t units = 1;  ///< Of a cube
};

/// Its scalars are whether to copy what is not turned, and then those of `constants_for`.
[[nodiscard]] detail::Step turning_step(const detail::Problem& problem, const Geometry& geometry);

}  // namespace cubedock::operations::rope
