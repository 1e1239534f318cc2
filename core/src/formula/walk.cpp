#include "formula/walk.hpp"

#include "lang/trace/indexing.hpp"

#include <cubedock/lang/control.hpp>
#include <cubedock/lang/cube.hpp>

#include <algorithm>
#include <bit>

namespace cubedock::formula {
namespace {

using lang::Index;
using lang::Value;

Index cube_along(int axis, bool backwards) {
  const Index position = lang::cube_pos(axis);
  return backwards ? lang::as_offset(lang::cube_count(axis) - 1 - position) : position;
}

/// Whether vectors that are not whole lie in the middle of a row.
bool has_gaps(const WalkPlan& plan) {
  return plan.is_ragged && !plan.is_across && plan.along.size() > 1;
}

}  // namespace

WalkPlan plan_walk(const Space& space, const Tiling& tiling, const DeviceInfo& device) {
  const View& whole = space.whole;
  WalkPlan plan{tiling, space.kept, space.along, space.is_across()};
  plan.tiling.parts = std::min<std::uint64_t>(tiling.parts, 2);
  plan.is_shifted = space.is_shifted(tiling.width);
  plan.is_ragged =
      plan.is_shifted || (whole.rank != 0 && whole.extents().back() % tiling.width != 0);
  plan.has_whole_blocks =
      block_count(space, tiling) * tiling.rows * (plan.is_across ? tiling.width : 1) ==
      space.row_count();
  if (tiling.is_held() && tiling.parts == 1 && !has_gaps(plan)) {
    const std::uint64_t sure =
        space.row_length() / (plan.is_across ? 1 : tiling.width) / tiling.group;
    // Of a small problem's lengths, few get a kernel of their own.
    plan.sure_count = static_cast<std::uint32_t>(sure >= tiling.count ? tiling.count
                                                 : is_large(space)    ? sure
                                                                      : std::bit_floor(sure));
  }
  plan.alternates = device.kind == DeviceKind::Discrete && !tiling.is_held();
  plan.keeps_in_step = device.kind == DeviceKind::Cpu && !tiling.is_held() &&
                       (plan.is_across ? tiling.rows : tiling.group) > device.plane_size;
  return plan;
}

Walk::Walk(const WalkPlan& plan, WalkShapes shapes, std::size_t launch)
    : lane(plan.is_across ? lang::unit_pos() / plan.tiling.rows
                          : lang::unit_pos() % plan.tiling.group),
      in_block(plan.is_across ? lang::unit_pos() % plan.tiling.rows
                              : lang::unit_pos() / plan.tiling.group),
      row(0),
      part(0),
      plan_(plan),
      shapes_(std::move(shapes)) {
  const bool backwards = plan.alternates && launch % 2 == 1;
  if (plan.tiling.parts != 1) part = cube_along(plan.part_axis(), backwards);
  if (plan.kept.size() == 0) return;
  const Index block = cube_along(1 - plan.part_axis(), backwards);
  row = lang::as_offset(block * plan.tiling.rows + in_block);
  const bool is_tiled = plan.tiling.strategy == Strategy::Tiled;
  row_index_ = lang::unravel(is_tiled ? block : row, shapes_.rows);
  Index& last = row_index_.back();
  if (is_tiled) last = lang::as_offset(last * plan.tiling.rows + in_block);
  if (plan.is_across) last = lang::as_offset(last * plan.tiling.width);
  if (plan.has_whole_blocks) assume_inside(row_start(), plan.kept);
}

Position Walk::row_start() const {
  Position position(shapes_.whole.rank(), Index{0});
  std::ranges::copy(row_index_, std::span{position}.subspan(plan_.kept.begin).begin());
  return position;
}

Index Walk::shift_of(const Position& row_position) const {
  if (!plan_.is_shifted) return 0;
  Index offset = 0;
  for (std::size_t axis = plan_.kept.begin; axis < plan_.kept.end; ++axis) {
    offset = offset + row_position[axis] * shapes_.pacer_strides[axis];
  }
  return offset & (plan_.tiling.width - 1);
}

void Walk::assume_inside(const Position& position, AxisRange axes) const {
  for (std::size_t axis = axes.begin; axis < axes.end; ++axis) {
    const std::uint32_t width = axis + 1 == position.size() ? plan_.tiling.width : 1;
    for (std::uint32_t i = 0; i < width; ++i)
      lang::assume(lang::is_within(position[axis] + i, extent(axis)));
  }
}

std::vector<Position> Walk::positions(const Index& turn, std::uint32_t first_sure,
                                      std::uint32_t sure_end) const {
  const auto [strategy, width, count, group, rows, parts] = plan_.tiling;
  const std::uint32_t step = plan_.is_across ? 1 : width;
  std::vector<Position> all(count, row_start());
  if (plan_.along.size() == 0) return all;
  const Index first = lang::as_offset(turn * (count * group) + lane);
  for (std::uint32_t i = 0; i < count; ++i) {
    Position along = lang::unravel(first + i * group, shapes_.slots);
    const Index start = lang::as_offset(first * step) - shift_of(all[i]);
    along.back() =
        along.size() == 1 ? Index{start + i * group * step} : lang::as_offset(along.back() * step);
    std::ranges::copy(along, std::span{all[i]}.subspan(plan_.along.begin).begin());
    if (first_sure <= i && i < sure_end) assume_inside(all[i], plan_.along);
  }
  return all;
}

void Walk::for_each_turn(std::size_t pass,
                         const std::function<void(std::vector<Position>)>& body) const {
  const auto [strategy, width, count, group, rows, parts] = plan_.tiling;
  const std::uint32_t chunk = count * group, sure_count = has_gaps(plan_) ? 0 : count;
  const Index all = (shapes_.slots.size() + (chunk - 1)) / chunk;
  const Index whole =
      has_gaps(plan_) ? all : Index{row_length() / (plan_.is_across ? chunk : chunk * width)};
  const std::int64_t first_whole = plan_.is_shifted ? 1 : 0;
  if (plan_.tiling.is_held()) {
    return lang::when(
        first_whole <= part && part < whole, [&] { body(positions(part, 0, sure_count)); },
        [&] { body(positions(part)); });
  }
  const Index turns = maximum(shapes_.turns, 0);
  const Index begin = minimum(part * turns, all), end = minimum(begin + turns, all);
  const Index start = maximum(begin, first_whole), stop = minimum(end, whole);
  lang::for_range(start, stop, [&](const Index& turn) {
    const bool backwards = plan_.alternates && pass % 2 == 1;
    body(positions(backwards ? lang::as_offset(start + stop - 1 - turn) : turn, 0, sure_count));
    if (plan_.keeps_in_step) lang::barrier();
    lang::continue_loop();  // So that no turns are joined: the tiling says how many loads overlap.
  });
  if (has_gaps(plan_)) return;
  // The others are those after the whole ones, and where the row is shifted, its first.
  const Index after = maximum(whole, first_whole);
  lang::for_range(after - first_whole, all, [&](const Index& other) {
    const Index turn = lang::as_offset(select(other < after, 0, other));
    lang::when(begin <= turn && turn < end, [&] { body(positions(turn)); });
    lang::continue_loop();
  });
}

void Walk::add_items(std::vector<Item>& items, const Position& position,
                     const Value<>& value) const {
  const AxisRange along = plan_.along;
  Value<> is_valid{true};
  Index flat = 0;
  for (std::size_t axis = along.begin; axis < along.end; ++axis) {
    if (axis == along.begin && !plan_.is_shifted) is_valid = position[axis] < extent(axis);
    flat = flat * extent(axis) + position[axis];
  }
  const auto item = [&](std::uint32_t i) -> Item {
    if (plan_.is_across) return {value, is_valid, flat};
    return {value.element(value.width() == 1 ? 0 : i),
            plan_.is_ragged
                ? is_valid && lang::is_within(position.back() + i, extent(along.end - 1))
                : is_valid,
            flat + i};
  };
  const std::uint32_t count = plan_.is_across ? 1 : plan_.tiling.width;
  if (items.empty()) {
    // Where the vector starts before its row, it ends inside.
    const Item first = item(0), last = item(plan_.is_shifted ? count - 1 : 0);
    items.push_back({select(first.is_valid, first.value, select(last.is_valid, last.value, 0)),
                     first.is_valid, maximum(first.position, 0)});
  } else {
    items.push_back(item(0));
  }
  for (std::uint32_t i = 1; i < count; ++i) items.push_back(item(i));
}

Index Walk::row_length() const {
  Index length = 1;
  for (std::size_t axis = plan_.along.begin; axis < plan_.along.end; ++axis) {
    length *= extent(axis);
  }
  return lang::as_offset(length);
}

/// Over each `count` neighbours of a group, which are in one plane.
State Walk::merge_lanes(const Accumulation& accumulation, State state, std::uint32_t count) const {
  const std::uint32_t stride = plan_.is_across ? plan_.tiling.rows : 1;
  const auto from = [&](const Index& other) {
    State moved;
    for (const Value<>& value : state) moved.push_back(plane_shuffle(value, other));
    return moved;
  };
  for (std::uint32_t step = 1; step < count; step *= 2) {
    state = accumulation.merge(state, from(lang::lane_pos() ^ (step * stride)));
  }
  if (count == 1 || accumulation.is_symmetric()) return state;
  return from(lang::lane_pos() & ~std::int64_t{(count - 1) * stride});
}

State Walk::merge_group(const Accumulation& accumulation, State state) const {
  const std::uint32_t group = plan_.tiling.group, rows = plan_.tiling.rows;
  const auto lanes =
      static_cast<std::uint32_t>(std::get<std::int64_t>(lang::plane_size().constant().value()));
  const std::uint32_t in_plane = std::clamp(lanes / (plan_.is_across ? rows : 1), 1U, group);
  state = merge_lanes(accumulation, std::move(state), in_plane);
  if (in_plane == group) return state;

  const std::uint32_t planes = group / in_plane, readers = std::min(planes, in_plane);
  const std::size_t width = state.front().width();
  std::vector<lang::Tensor<>> arrays;
  for (const Value<>& value : state)
    arrays.push_back(lang::shared(value.dtype(), {planes, rows * width}));
  lang::when(lane % in_plane == 0, [&] {
    for (std::size_t i = 0; i < state.size(); ++i) {
      arrays[i].vector(width, lane / in_plane, in_block * width) = state[i];
    }
  });
  lang::barrier();
  const auto of_plane = [&](const Index& plane) {
    State read;
    for (const lang::Tensor<>& array : arrays) {
      read.push_back(array.vector(width, plane + lane % readers, in_block * width));
    }
    return read;
  };
  RunningState running{accumulation, of_plane(0)};
  lang::for_range(readers, planes, readers,
                  [&](const Index& plane) { running.add(of_plane(plane)); });
  return merge_lanes(accumulation, running.state(), readers);
}

}  // namespace cubedock::formula
