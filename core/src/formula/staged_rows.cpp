#include "formula/staged_rows.hpp"

#include "lang/trace/indexing.hpp"
#include "support/arithmetic.hpp"

#include <cubedock/lang/control.hpp>
#include <cubedock/lang/cube.hpp>

namespace cubedock::formula {

StagedRows::StagedRows(const Tiling& tiling, const Walk& walk, const lang::Tensor<>& elements)
    : tiling_(tiling),
      walk_(walk),
      width_(static_cast<std::uint32_t>(16 / size_of(elements.dtype()))),
      elements_(with_vectors(elements, lang::Vectors::InPhase)),
      rows_(lang::shared(elements.dtype(), {tiling.units() * tiling.count})),
      size_(lang::as_offset(walk.row_length() * tiling.rows)),
      first_(lang::as_offset(lang::cube_pos(0) * size_)) {}

std::vector<lang::Index> StagedRows::places() const {
  std::vector<lang::Index> all;
  for (std::uint32_t i = 0; i < detail::divide_up(tiling_.count, width_); ++i) {
    all.emplace_back(lang::unit_pos() * width_ + i * tiling_.units() * width_);
  }
  return all;
}

void StagedRows::load() const {
  const std::vector<lang::Index> own = places();
  const lang::Index end = minimum(first_ + size_, elements_.size());
  const lang::Tensor<> up_to_end = with_extents(elements_, {&end, 1});
  std::vector<lang::Value<>> loaded;
  for (const lang::Index& place : own) loaded.push_back(up_to_end.vector(width_, first_ + place));
  for (std::size_t i = 0; i < own.size(); ++i) rows_.vector(width_, own[i]) = loaded[i];
}

void StagedRows::store() const {
  for (const lang::Index& place : places()) {
    lang::when(place < size_,
               [&] { elements_.vector(width_, first_ + place) = rows_.vector(width_, place); });
  }
}

lang::Element StagedRows::at(const lang::Index& position) const {
  const lang::Index place = lang::as_offset(walk_.in_block * walk_.row_length()) + position;
  lang::assume(lang::is_within(place, rows_.size()));
  return rows_(place);
}

}  // namespace cubedock::formula
