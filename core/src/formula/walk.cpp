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
  plan.is_ragged = whole.rank != 0 && whole.extents().back() % tiling.width != 0;
  plan.has_whole_blocks =
      block_count(space, tiling) * tiling.rows * (plan.is_across ? tiling.width : 1) ==
      space.row_count();
  if (tiling.is_held() && tiling.parts == 1 && !has_gaps(plan)) {
    const std::uint64_t sure =
        space.row_length() / (plan.is_across ? 1 : tiling.width) / tiling.group;
    // Few lengths get a kernel of their own.
    plan.sure_count =
        sure >= tiling.count ? tiling.count : static_cast<std::uint32_t>(std::bit_floor(sure));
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

void Walk::assume_inside(const Position& position, AxisRange axes) const {
  for (std::size_t axis = axes.begin; axis < axes.end; ++axis) {
    const std::uint32_t width = axis + 1 == position.size() ? plan_.tiling.width : 1;
    for (std::uint32_t i = 0; i < width; ++i) lang::assume(position[axis] + i < extent(axis));
  }
}

std::vector<Position> Walk::positions(const Index& turn, std::uint32_t sure_count) const {
  const auto [strategy, width, count, group, rows, parts] = plan_.tiling;
  const std::uint32_t step = plan_.is_across ? 1 : width;
  std::vector<Position> all(count, row_start());
  if (plan_.along.size() == 0) return all;
  const Index first = lang::as_offset(turn * (count * group) + lane);
  for (std::uint32_t i = 0; i < count; ++i) {
    Position along = lang::unravel(first + i * group, shapes_.slots);
    along.back() = along.size() == 1 ? Index{lang::as_offset(first * step) + i * group * step}
                                     : lang::as_offset(along.back() * step);
    std::ranges::copy(along, std::span{all[i]}.subspan(plan_.along.begin).begin());
    if (i < sure_count) assume_inside(all[i], plan_.along);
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
  if (plan_.tiling.is_held()) {
    return lang::when(
        part < whole, [&] { body(positions(part, sure_count)); },
        [&] { body(positions(part, 0)); });
  }
  const Index turns = maximum(shapes_.turns, 0);
  const Index begin = minimum(part * turns, all), end = minimum(begin + turns, all);
  const Index stop = minimum(end, whole);
  lang::for_range(begin, stop, [&](const Index& turn) {
    const bool backwards = plan_.alternates && pass % 2 == 1;
    body(positions(backwards ? lang::as_offset(begin + stop - 1 - turn) : turn, sure_count));
    if (plan_.keeps_in_step) lang::barrier();
    lang::continue_loop();  // So that no turns are joined: the tiling says how many loads overlap.
  });
  if (!has_gaps(plan_))
    lang::when(begin <= whole && whole < end, [&] { body(positions(whole, 0)); });
}

void Walk::add_items(std::vector<Item>& items, const Position& position,
                     const Value<>& value) const {
  const AxisRange along = plan_.along;
  Value<> is_valid{true};
  Index flat = 0;
  for (std::size_t axis = along.begin; axis < along.end; ++axis) {
    if (axis == along.begin) is_valid = position[axis] < extent(axis);
    flat = flat * extent(axis) + position[axis];
  }
  if (plan_.is_across) return items.push_back({value, is_valid, flat});
  for (std::uint32_t i = 0; i < plan_.tiling.width; ++i) {
    items.push_back(
        {value.element(value.width() == 1 ? 0 : i),
         plan_.is_ragged ? is_valid && position.back() + i < extent(along.end - 1) : is_valid,
         flat + i});
  }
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
