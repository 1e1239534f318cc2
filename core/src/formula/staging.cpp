#include "formula/staging.hpp"

#include "lang/trace/indexing.hpp"

#include <cubedock/lang/cube.hpp>

namespace cubedock::formula {

StagedTile::StagedTile(const Tiling& tiling, const Walk& walk, const lang::Tensor<>& input,
                       AxisSet axes)
    : tiling_(tiling),
      walk_(walk),
      tile_(lang::shared(input.dtype(), {tiling.group * tiling.count * tiling.width,
                                         tiling.rows + (tiling.width == 1 ? 1 : 0)})) {
  const auto [strategy, width, count, group, rows, parts] = tiling;
  const Position start = walk.row_start();
  std::vector<lang::Operand> outer;
  for (std::size_t axis = 0; axis + 2 < start.size(); ++axis) {
    if (axes[axis]) outer.emplace_back(start[axis]);
  }
  const lang::Index left = lang::as_offset(walk.part * (group * count * width));
  const lang::Index top = lang::as_offset(start.end()[-2] / rows * rows);
  const lang::Index row = lang::unit_pos() % (rows / width) * width;
  const auto column = [&](std::uint32_t i) -> lang::Index {
    return lang::unit_pos() / (rows / width) + i * group * width;
  };
  std::vector<lang::Value<>> loaded;
  for (std::uint32_t i = 0; i < count; ++i) {
    std::vector<lang::Operand> index = outer;
    index.insert(index.end(), {left + column(i), top + row});
    loaded.push_back(input.at(index, width));
  }
  for (std::uint32_t i = 0; i < count; ++i) at(column(i), row, width) = loaded[i];
  lang::barrier();
}

/// The units that read one row meet different banks: by the padding, or for vectors, which must
/// stay aligned, by a shuffle of their places.
lang::Element StagedTile::at(const lang::Index& column, const lang::Index& row,
                             std::uint32_t width) const {
  const std::uint32_t vector = tiling_.width;
  const lang::Index shuffle =
      vector == 1 ? lang::Index{0} : lang::Index{column / vector % (tiling_.rows / vector)};
  return tile_.vector(width, column, (row / vector ^ shuffle) * vector + row % vector);
}

lang::Value<> StagedTile::vector(std::uint32_t which) const {
  std::vector<lang::Operand> elements;
  for (std::uint32_t i = 0; i < tiling_.width; ++i) {
    elements.emplace_back(
        at((walk_.lane + which * tiling_.group) * tiling_.width + i, walk_.in_block, 1));
  }
  return lang::vector(elements);
}

}  // namespace cubedock::formula
