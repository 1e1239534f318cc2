// In a kernel: a cube's tile of a transposed input, read along the input's own neighbours.
#pragma once

#include "formula/walk.hpp"

namespace cubedock::formula {

class StagedTile {
 public:
  /// Loads it into shared memory. `input` has the space's `axes`, with the last two swapped.
  StagedTile(const WalkPlan& plan, const Walk& walk, const lang::Tensor<>& input, AxisSet axes);

  /// What lies at one of the unit's positions.
  [[nodiscard]] lang::Value<> vector(std::uint32_t which) const;

 private:
  [[nodiscard]] lang::Element at(const lang::Index& row, std::uint32_t further,
                                 const lang::Index& column, std::uint32_t width) const;

  const Tiling& tiling_;
  const Walk& walk_;
  /// Room at each end of a row, for the elements that its shift moves out of the tile.
  std::uint32_t margin_;
  std::uint32_t pitch_;
  lang::Tensor<> tile_;
};

}  // namespace cubedock::formula
