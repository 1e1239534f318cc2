#include "formula/space.hpp"

#include <algorithm>
#include <numeric>

namespace cubedock::formula {
namespace {

/// The result, or where that is small, the largest input.
std::size_t leader_of(const Formula& formula, const std::vector<std::optional<View>>& operands) {
  if (!formula.reduces()) return 0;
  const auto inputs = std::span{operands}.subspan(formula.results.size());
  const auto largest = std::ranges::max_element(
      inputs, {}, [](const std::optional<View>& view) { return view ? view->span() + 1 : 0; });
  return formula.results.size() + (largest - inputs.begin());
}

void move_axis(View& view, std::size_t from, std::size_t to) {
  for (detail::Extents* numbers : {&view.shape, &view.strides}) {
    std::rotate(numbers->begin() + from, numbers->begin() + from + 1, numbers->begin() + to + 1);
  }
}

}  // namespace

std::size_t fastest_axis(const View& view) {
  std::size_t fastest = view.rank;
  for (std::size_t axis = 0; axis < view.rank; ++axis) {
    if (view.strides[axis] == 0 || view.shape[axis] == 1) continue;
    if (fastest == view.rank || view.strides[axis] <= view.strides[fastest]) fastest = axis;
  }
  return fastest;
}

Space::Space(const Formula& formula, std::span<const std::uint64_t> shape, AxisSet reduced,
             std::vector<std::optional<View>> operands)
    : views(std::move(operands)),
      result_count(formula.results.size()),
      leader(leader_of(formula, views)),
      reduces_(formula.reduces()) {
  // The last of these is the whole shape.
  std::vector<View> given;
  for (std::optional<View>& view : views) {
    given.push_back(detail::broadcast(view.value_or(View{}), shape, "an operand"));
    // No kernel may read an empty one as if it were repeated.
    for (std::size_t axis = 0; view && axis < shape.size(); ++axis) {
      if (view->shape[axis] == 0) given.back().strides[axis] = 1;
    }
    if (view) view->rank = 0;
  }
  given.push_back(detail::broadcast({}, shape, "an operand"));

  std::vector<std::size_t> order;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] != 1) order.push_back(axis);
  }
  // A stride of 0 wraps round, and so is the outermost.
  std::ranges::stable_sort(order, std::greater{},
                           [&](std::size_t axis) { return given[leader].strides[axis] - 1; });
  std::vector<std::size_t> kept_axes, row_axes;
  for (const std::size_t axis : order) (reduced[axis] ? row_axes : kept_axes).push_back(axis);
  if (const auto empty = std::ranges::find(row_axes, 0U, [&](auto axis) { return shape[axis]; });
      empty != row_axes.end()) {
    row_axes = {*empty};
  }
  if (formula.counts_positions()) std::ranges::sort(row_axes);

  const bool rows_come_last = order.empty() || reduced[order.back()];
  add_axes(given, rows_come_last ? kept_axes : row_axes);
  const AxisRange first{0, whole.rank};
  add_axes(given, rows_come_last ? row_axes : kept_axes);
  const AxisRange second{first.end, whole.rank};
  std::tie(kept, along) = rows_come_last ? std::pair{first, second} : std::pair{second, first};
  if (reduces_ || whole.rank == 0) return;

  const std::size_t last = whole.rank - 1;
  kept = {0, last};
  along = {last, whole.rank};
  for (const std::optional<View>& view : views) {
    if (!view || view->strides[last] <= 1 || fastest_axis(*view) == last) continue;
    const std::size_t axis = fastest_axis(*view);
    move_axis(whole, axis, last - 1);
    for (std::optional<View>& moved : views) {
      if (moved) move_axis(*moved, axis, last - 1);
    }
    break;
  }
}

void Space::add_axes(const std::vector<View>& given, const std::vector<std::size_t>& axes) {
  if (axes.empty()) return;
  std::vector<View> parts(given.size(), View{.rank = axes.size()});
  std::vector<View*> all;
  for (std::size_t operand = 0; operand < given.size(); ++operand) {
    for (std::size_t i = 0; i < axes.size(); ++i) {
      parts[operand].shape[i] = given[operand].shape[axes[i]];
      parts[operand].strides[i] = given[operand].strides[axes[i]];
    }
    all.push_back(&parts[operand]);
  }
  detail::collapse(all);
  const auto append = [](View& view, const View& part) {
    std::copy_n(part.shape.begin(), part.rank, view.shape.begin() + view.rank);
    std::copy_n(part.strides.begin(), part.rank, view.strides.begin() + view.rank);
    view.rank += part.rank;
  };
  for (std::size_t operand = 0; operand < views.size(); ++operand) {
    if (std::optional<View>& view = views[operand]) append(*view, parts[operand]);
  }
  append(whole, parts.back());
}

std::uint64_t Space::count_of(AxisRange axes) const {
  return std::accumulate(whole.shape.begin() + axes.begin, whole.shape.begin() + axes.end,
                         std::uint64_t{1}, std::multiplies<std::uint64_t>{});
}

AxisSet Space::axes_of(std::size_t operand) const {
  AxisSet axes;
  const std::optional<View>& view = views[operand];
  for (std::size_t axis = 0; view && axis < whole.rank; ++axis)
    axes[axis] = view->strides[axis] != 0;
  return axes;
}

bool Space::varies(std::size_t operand) const {
  const AxisSet axes = axes_of(operand);
  for (std::size_t axis = along.begin; axis < along.end; ++axis) {
    if (axes[axis]) return true;
  }
  return false;
}

bool Space::is_transposed(std::size_t operand) const {
  const std::optional<View>& view = views[operand];
  return !reduces_ && view && varies(operand) && fastest_axis(*view) + 2 == whole.rank;
}

std::size_t Space::pacer() const {
  for (std::size_t result = 0; result < result_count; ++result) {
    if (varies(result) && suits_vectors(result)) return result;
  }
  return leader;
}

bool Space::suits_vectors(std::size_t operand) const {
  const std::optional<View>& view = views[operand];
  return view && whole.rank != 0 && view->strides[whole.rank - 1] == 1 && view->offset % 16 == 0;
}

bool Space::has_aligned_runs(std::size_t operand) const {
  const View& view = views[operand].value();
  const std::size_t fastest = fastest_axis(view);
  std::uint64_t steps = view.offset;
  for (std::size_t axis = 0; axis < view.rank; ++axis) {
    if (axis != fastest) steps |= view.strides[axis] * size_of(view.dtype);
  }
  return steps % 16 == 0;
}

bool Space::is_shifted(std::uint32_t width) const {
  return width > 1 && !is_across() && along.size() == 1 && row_length() >= width &&
         suits_vectors(pacer()) && !has_aligned_runs(pacer());
}

}  // namespace cubedock::formula
