// In a kernel: a cube's rows of a dense operand, in shared memory. Short rows that start anywhere
// are moved as vectors in this way, and few units can share one at no cost.
#pragma once

#include "formula/walk.hpp"

namespace cubedock::formula {

class StagedRows {
 public:
  /// `elements` has one axis, and starts on 16 bytes. So does each cube's part of it.
  StagedRows(const Tiling& tiling, const Walk& walk, const lang::Tensor<>& elements);

  /// A barrier must come between either of these and the use of an element.
  void load() const;
  void store() const;

  /// Of the unit's row. Past the row's end, it may only be read.
  [[nodiscard]] lang::Element at(const lang::Index& position) const;

 private:
  /// Where the unit's vectors lie among the cube's elements.
  [[nodiscard]] std::vector<lang::Index> places() const;

  const Tiling& tiling_;
  const Walk& walk_;
  std::uint32_t width_;
  lang::Tensor<> elements_, rows_;
  lang::Index size_, first_;
};

}  // namespace cubedock::formula
