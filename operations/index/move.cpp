#include "operations/index/move.hpp"

#include "operations/index/tiles.hpp"
#include "sorting/job.hpp"

namespace cubedock::operations::index {
namespace {

using namespace detail;
using lang::Index;

bool has_axis(std::uint32_t axes, std::size_t axis) { return (axes >> axis & 1) != 0; }

ElementIndex along(std::uint32_t axes, const ElementIndex& index, ElementIndex start = {}) {
  for (std::size_t axis = 0; axis < index.size(); ++axis) {
    if (has_axis(axes, axis)) start.push_back(index[axis]);
  }
  return start;
}

/// Whether a later index means the same place. So many neighbouring units share the search.
lang::Value<> is_repeated(const lang::Tensor<>& indices, const ElementIndex& own,
                          const Index& place, const Index& length, int sharers) {
  Index position = 0;
  for (int axis = 0; axis < std::ssize(own); ++axis) {
    position = position * indices.shape(axis) + own[axis];
  }
  const Index member = lang::lane_pos() % sharers;
  lang::Variable<bool> found = false;
  for_range(
      lang::as_offset(position) + 1 + member, indices.size(), sharers,
      [&](const Index& later) { found = found || place_at(indices, later, length) == place; });
  if (sharers == 1) return found;
  const lang::Value<> from_first_sharer = lang::plane_ballot(found) >> (lang::lane_pos() - member);
  return (from_first_sharer << (64 - sharers)) != 0;
}

/// The table has the picked axes, and then those of the dense operand that `table_axes` names.
void move_elements(const lang::Tensor<>& dense, const lang::Tensor<>& table,
                   const lang::Tensor<>& indices, const lang::Tensor<>& picked,
                   const lang::Tensor<>& pieces, Direction direction, std::uint32_t table_axes,
                   std::uint32_t index_axes, int sharers, int group, int count, int width) {
  const Index length = picked.size();
  const std::vector<ElementIndex> own = own_vectors(pieces, group, count, width);
  const auto place_for = [&](const ElementIndex& at) -> Index {
    if (picked.rank() == 0) return 0;
    const Index place = place_of(indices.at(along(index_axes, at)), length);
    if (direction != Direction::ScatterLast) return place;
    return select(is_repeated(indices, along(index_axes, at), place, length, sharers), length,
                  place);
  };

  std::vector<ElementIndex> in_table;
  std::vector<Index> place;
  for (const ElementIndex& at : own) {
    if (place.empty() || has_axis(index_axes, at.size() - 1)) {
      // The table lacks some axes, so its bounds would not stop a unit that has no element.
      const lang::Value<> is_inside =
          at.front() < dense.shape(0) &&
          (!has_axis(index_axes, at.size() - 1) || at.back() < dense.shape(-1));
      place = unravel(lang::as_offset(select(is_inside, place_for(at), length)), picked);
    }
    in_table.push_back(along(table_axes, at, ElementIndex(place.begin(), place.end())));
  }

  const bool gathers = direction == Direction::Gather;
  const lang::Tensor<>&source = gathers ? table : dense, &target = gathers ? dense : table;
  std::vector<lang::Value<>> values;
  for (const ElementIndex& at : gathers ? in_table : own) values.emplace_back(source.at(at, width));
  for (int i = 0; i < count; ++i) {
    target.at((gathers ? own : in_table)[i], width) = saturating_cast(values[i], target.dtype());
  }
}

/// The largest power of two, up to 16, whose multiples each row's address and size are.
std::uint64_t row_alignment(const View& view) {
  std::uint64_t elements = view.extents().back();
  for (std::size_t axis = 0; axis + 1 < view.rank; ++axis) elements |= view.strides[axis];
  return std::uint64_t{1} << std::countr_zero(elements * size_of(view.dtype) | view.alignment());
}

/// The same bytes as elements of another type, whose size divides the alignment of the rows.
void reinterpret(View& view, DType dtype) {
  const std::uint64_t ratio = size_of(dtype) / size_of(view.dtype);
  view.dtype = dtype;
  if (ratio == 1) return;
  view.shape[view.rank - 1] /= ratio;
  for (std::size_t axis = 0; axis + 1 < view.rank; ++axis) view.strides[axis] /= ratio;
}

}  // namespace

Move::Move(const Pairing& pairing, Operand dense, const StepList& steps)
    : dense_operand_(dense), dense_(pairing.dense), picked_(pairing.picked) {
  View table = pairing.table, indices = pairing.indices;
  collapse(std::array{&dense_, &table, &indices});
  const bool is_copy = dense == Start;
  if (!is_copy) collapse(std::array{&picked_});
  table_ = picked_;
  indices_ = {.dtype = indices.dtype};
  for (std::size_t axis = 0; axis < dense_.rank; ++axis) {
    const auto keep = [&](View& kept, std::uint32_t& axes, const View& from) {
      kept = spliced(kept, kept.rank, 0, axes_of(from, axis, 1));
      axes |= 1U << axis;
    };
    const bool is_in_table = table.strides[axis] != 0 && (table.shape[axis] != 1 || is_copy);
    if (is_in_table) keep(table_, table_axes_, table);
    if (!is_in_table || indices.strides[axis] != 0) keep(indices_, index_axes_, indices);
  }

  const std::size_t last = dense_.rank - 1;
  const bool has_rows =
      !has_axis(index_axes_, last) && dense_.strides[last] == 1 && table.strides[last] == 1;
  const std::uint64_t alignment =
      has_rows ? std::min(row_alignment(dense_), row_alignment(table_)) : 1;
  if (dense_.dtype == table_.dtype) {
    const bool as_words = alignment >= 4 && size_of(dense_.dtype) < 4;
    const DType carrier = as_words ? DType::I32 : sorting::carrier_of(dense_.dtype);
    reinterpret(dense_, carrier);
    reinterpret(table_, carrier);
  }
  if (alignment == 16 && !steps.is_processor()) {
    width_ = 16 / std::max(size_of(dense_.dtype), size_of(table_.dtype));
  }
}

std::vector<std::uint64_t> Move::counts() const {
  std::vector<std::uint64_t> counts;
  const std::uint64_t vectors = std::bit_ceil(divide_up(dense_.extents().back(), width_));
  for (std::uint64_t count = 1; count <= std::min<std::uint64_t>(vectors, 8); count *= 2) {
    counts.push_back(count);
  }
  return counts;
}

void Move::add_to(StepList& steps, Direction direction, const StepArgument& indices,
                  std::uint64_t count) const {
  const Tiling tiling{dense_, width_, count, steps};
  const bool shares_index = !has_axis(index_axes_, dense_.rank - 1);
  const std::uint64_t sharers = shares_index ? std::min(tiling.group, steps.plane_size()) : 1;
  const std::uint64_t lookups = shares_index ? 1 : count;
  const std::uint64_t searched =
      direction == Direction::ScatterLast ? lookups * indices_.element_count() / sharers : 0;

  // Memory is quickest in runs of 128 bytes.
  const std::uint64_t run = tiling.group * width_ * size_of(dense_.dtype);
  const bool is_broken = run < 128 && count > 1;
  const std::uint64_t bytes =
      dense_.element_count() * (size_of(dense_.dtype) + size_of(table_.dtype));
  steps.add_for_each(built_in<move_elements>("index_move"), tiling.units(),
                     {OperandArgument{dense_operand_, dense_}, OperandArgument{Table, table_},
                      indices, ShapeArgument{picked_}, ShapeArgument{tiling.pieces}, direction,
                      table_axes_, index_axes_, sharers, tiling.group, count, width_},
                     {.instructions = 25 * dense_.rank + 15 * lookups + 8 * count + 15 * searched,
                      .bytes = is_broken ? bytes + bytes * 16 / run : bytes,
                      .trips = 2,
                      .spaced = tiling.group < steps.plane_size() ? 3 * count + searched : 0});
}

}  // namespace cubedock::operations::index
