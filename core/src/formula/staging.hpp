// In a kernel: a cube's tile of a transposed input, read along the input's own neighbours.
#pragma once

#include "formula/walk.hpp"

namespace cubedock::formula {

class StagedTile {
 public:
  /// Loads it into shared memory. `input` has the space's `axes`, with the last two swapped.
  StagedTile(const Tiling& tiling, const Walk& walk, const lang::Tensor<>& input, AxisSet axes);

  /// What lies at one of the unit's positions.
  [[nodiscard]] lang::Value<> vector(std::uint32_t which) const;

 private:
  [[nodiscard]] lang::Element at(const lang::Index& column, const lang::Index& row,
                                 std::uint32_t width) const;

  const Tiling& tiling_;
  const Walk& walk_;
  lang::Tensor<> tile_;
};

}  // namespace cubedock::formula
