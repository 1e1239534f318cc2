#include "operations/index/pairing.hpp"

#include "operation/calling.hpp"
#include "support/fail.hpp"

namespace cubedock::operations::index {
namespace {

using namespace detail;

void append_axes(View& view, const View& source, std::size_t begin, std::size_t end) {
  for (std::size_t axis = begin; axis < end; ++axis) {
    view.insert_axis(view.rank);
    view.shape[view.rank - 1] = source.shape[axis];
    view.strides[view.rank - 1] = source.strides[axis];
  }
}

View without_strides(View view) {
  view.strides = {};
  return view;
}

constexpr View one_element{.rank = 1, .shape = {1}};

}  // namespace

View axes_of(const View& whole, std::size_t first, std::size_t count) {
  View part{.offset = whole.offset, .dtype = whole.dtype};
  append_axes(part, whole, first, first + count);
  return part;
}

View spliced(const View& whole, std::size_t first, std::size_t count, const View& part) {
  View joined = axes_of(whole, 0, first);
  append_axes(joined, part, 0, part.rank);
  append_axes(joined, whole, first + count, whole.rank);
  return joined;
}

View Settings::dense_shape(const View& table, const View& indices) const {
  if (!is_integer(indices.dtype)) {
    reject("{}: the indices are {}, and must be integers", name(), to_string(indices.dtype));
  }
  if (function == Function::IndexAdd && indices.rank != 1) {
    reject("{}: the indices have shape {}, and must have one axis", name(),
           format_shape(indices.extents()));
  }
  if (function != Function::TakeAlongAxis) return spliced(table, first_axis, axis_count, indices);

  View shape = indices;
  bool fits = indices.rank == table.rank;
  for (std::size_t axis = 0; fits && axis < table.rank; ++axis) {
    if (axis == first_axis || table.shape[axis] == 1) continue;
    fits = indices.shape[axis] == 1 || indices.shape[axis] == table.shape[axis];
    shape.shape[axis] = table.shape[axis];
  }
  if (!fits) {
    reject(
        "{}: the indices have shape {}, and x {}. They must have one rank, and broadcast along "
        "all axes but {}",
        name(), format_shape(indices.extents()), format_shape(table.extents()), first_axis);
  }
  return shape;
}

Pairing pair_up(const Settings& settings, const View& table, const View& dense,
                const View& indices) {
  const std::size_t first = settings.first_axis, count = settings.axis_count;
  Pairing pairing{dense, table, indices, axes_of(table, first, count)};
  if (settings.function == Function::TakeAlongAxis) {
    pairing.table = broadcast(spliced(table, first, 1, one_element), dense.extents(), "x");
    pairing.indices = broadcast(indices, dense.extents(), "the indices");
    return pairing;
  }
  pairing.table = spliced(table, first, count, without_strides(indices));
  pairing.indices = spliced(without_strides(table), first, count, indices);
  pairing.indices.dtype = indices.dtype;
  pairing.indices.offset = indices.offset;
  return pairing;
}

}  // namespace cubedock::operations::index
