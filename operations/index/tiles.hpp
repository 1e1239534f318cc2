// What the family's kernels have in common: how units share a tensor, and what an index means.
#pragma once

#include "lang/trace/indexing.hpp"
#include "operation/step_list.hpp"

#include <cubedock/lang.hpp>

namespace cubedock::operations::index {

/// A group of units takes a piece of a row at the last axis, and each unit `count` vectors of that.
struct Tiling {
  Tiling(const detail::View& shape, std::uint64_t width, std::uint64_t count,
         const detail::StepList& steps)
      : pieces(shape) {
    const std::uint64_t turns = detail::divide_up(shape.extents().back(), width * count);
    // A processor runs one plane after another, so each should have a piece of its own.
    const std::uint64_t most = steps.is_processor() ? steps.plane_size() : steps.units_up_to(256);
    group = std::min(std::bit_ceil(turns), most);
    pieces.shape[shape.rank - 1] = detail::divide_up(turns, group);
  }

  [[nodiscard]] std::uint64_t units() const { return pieces.element_count() * group; }

  detail::View pieces;  ///< The tensor's shape, with pieces in place of a row's elements.
  std::uint64_t group = 1;
};

using ElementIndex = std::vector<lang::Operand>;

/// Where each of this unit's vectors starts. A unit that has none gets indices out of bounds.
[[nodiscard]] inline std::vector<ElementIndex> own_vectors(const lang::Tensor<>& pieces, int group,
                                                           int count, int width) {
  const std::vector<lang::Index> piece = lang::unravel(lang::absolute_pos() / group, pieces);
  std::vector<ElementIndex> vectors(count, ElementIndex(piece.begin(), piece.end()));
  for (int i = 0; i < count; ++i) {
    const lang::Index vector = (piece.back() * count + i) * group + lang::unit_pos() % group;
    vectors[i].back() = lang::as_offset(vector * width);
  }
  return vectors;
}

/// The position that an index means among `length`, or `length` itself if it is out of bounds.
[[nodiscard]] inline lang::Index place_of(const lang::Value<>& index, const lang::Index& length) {
  const lang::Index given = cast(index, DType::I64);
  const lang::Index place = select(given < 0, given + length, given);
  return lang::as_offset(select(place >= 0 && place < length, place, length));
}

/// Of the index at a position in row-major order.
[[nodiscard]] inline lang::Index place_at(const lang::Tensor<>& indices,
                                          const lang::Index& position, const lang::Index& length) {
  const std::vector<lang::Index> at = lang::unravel(position, indices);
  return place_of(indices.at(ElementIndex(at.begin(), at.end())), length);
}

}  // namespace cubedock::operations::index
