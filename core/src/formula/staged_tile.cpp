#include "formula/staged_tile.hpp"

#include "lang/trace/indexing.hpp"

#include <cubedock/lang/control.hpp>
#include <cubedock/lang/cube.hpp>

namespace cubedock::formula {

StagedTile::StagedTile(const WalkPlan& plan, const Walk& walk, const lang::Tensor<>& input,
                       AxisSet axes)
    : tiling_(plan.tiling),
      walk_(walk),
      margin_(plan.is_shifted ? tiling_.width : 0),
      pitch_(tiling_.group * tiling_.count * tiling_.width + 2 * margin_),
      tile_(lang::shared(input.dtype(), {tiling_.rows * (pitch_ + 1)})) {
  const std::uint32_t width = tiling_.width, step = tiling_.group * width;
  const Position start = walk.row_start();
  std::vector<lang::Operand> outer;
  for (std::size_t axis = 0; axis + 2 < start.size(); ++axis) {
    if (axes[axis]) outer.emplace_back(start[axis]);
  }
  const lang::Index left = lang::as_offset(walk.part * (step * tiling_.count));
  const lang::Index top = lang::as_offset(start.end()[-2] / tiling_.rows * tiling_.rows);
  const lang::Index row = lang::unit_pos() % (tiling_.rows / width) * width;
  const lang::Index column = lang::unit_pos() / (tiling_.rows / width);
  const auto load = [&](const lang::Index& own) -> lang::Value<> {
    std::vector<lang::Operand> index = outer;
    index.insert(index.end(), {own, top + row});
    return input.at(index, width);
  };
  const auto store = [&](const lang::Index& own, const lang::Value<>& values) {
    for (std::uint32_t i = 0; i < width; ++i) {
      // Rows that are a vector apart have the same shift.
      Position alike = start;
      alike.erase(alike.end() - 2, alike.end());
      alike.insert(alike.end(), {lang::Index{i}, lang::Index{0}});
      at(row, i, own + walk.shift_of(alike), 1) = values.element(i);
    }
  };

  std::vector<lang::Value<>> loaded;
  for (std::uint32_t i = 0; i < tiling_.count; ++i)
    loaded.push_back(load(left + column + i * step));
  if (plan.is_shifted) {
    const lang::Value<> before = load(select(column < width, left + column - width, -1));
    lang::when(column < width, [&] { store(column - width, before); });
  }
  for (std::uint32_t i = 0; i < tiling_.count; ++i) store(column + i * step, loaded[i]);
  lang::barrier();
}

/// A vector of padding after each vector of rows lets the units that write meet different banks.
lang::Element StagedTile::at(const lang::Index& row, std::uint32_t further,
                             const lang::Index& column, std::uint32_t width) const {
  const lang::Index padding = row / tiling_.width * tiling_.width;
  const lang::Index place = row * pitch_ + padding + column + (further * pitch_ + margin_);
  lang::assume(lang::is_within(place, tile_.size()));
  return tile_.vector(width, place);
}

lang::Value<> StagedTile::vector(std::uint32_t which) const {
  return at(walk_.in_block, 0, (walk_.lane + which * tiling_.group) * tiling_.width, tiling_.width);
}

}  // namespace cubedock::formula
