// What units must do together is refused where they may be apart, and only there.
#include "rig.hpp"

#include <fmt/format.h>

namespace cubedock::test {
namespace {

using Counts = const lang::Tensor<std::int64_t>&;

/// The kernel is refused, with the caller's line for both the operation and the cause.
void check_parted(const Rig& rig, const std::string& group, const std::string& cause,
                  void (*function)(Counts), lang::Where where = lang::Where::current()) {
  const auto run = [&] {
    static_cast<void>(rig.run<std::int64_t>(128, {.cube_size = {128}}, function));
  };
  const std::string place = fmt::format("uniformity_test.cpp:{}", where.line());
  check_refusal(run, fmt::format("{}: all the units of a {} must reach", place, group));
  check_refusal(run,
                fmt::format("may disagree on {} at {}:{}", cause, where.file_name(), where.line()));
}

/// `right(i)` for each i below `count`.
template <class Function>
Longs each_of(std::int64_t count, Function right) {
  Longs values;
  for (std::int64_t i = 0; i < count; ++i) values.push_back(right(i));
  return values;
}

// clang-format off
DEVICE_TEST_CASE("a barrier that some of a cube may not reach is refused", "[lang]") {
  using namespace lang;
  const Rig rig{device};
  const std::string test = "the condition", exit = "the loop's exit";
  check_parted(rig, "cube", test, [](Counts) { when(unit_pos() < 64, [] { barrier(); }); });
  check_parted(rig, "cube", test, [](Counts x) { when(x(unit_pos()) > 0, {}, [] { barrier(); }); });
  check_parted(rig, "cube", test, [](Counts x) { when(plane_pos() == 0, [&] { x(0) = cube_sum(x(1)); }); });
  check_parted(rig, "cube", test, [](Counts x) { when(atomic_add(x(0), 1) == 0, [] { barrier(); }); });
  check_parted(rig, "cube", test, [](Counts x) { when(plane_sum(x(unit_pos())) > 0, [] { barrier(); }); });
  check_parted(rig, "cube", test, [](Counts) { Variable<bool> is_first = false; when(unit_pos() == 0, [&] { is_first = true; }); when(is_first, [] { barrier(); }); });
  check_parted(rig, "cube", test, [](Counts x) { Variable<int> turns = 0; for_range(x(unit_pos()), [&](const auto&) { turns += 1; }); when(turns > 1, [] { barrier(); }); });
  check_parted(rig, "cube", exit, [](Counts x) { for_range(unit_pos(), x.size(), 128, [](const auto&) { barrier(); }); });
  check_parted(rig, "cube", exit, [](Counts x) { loop([&] { barrier(); when(x(unit_pos()) == 0, [] { break_loop(); }); }); });
  check_parted(rig, "cube", "the continue", [](Counts x) { for_range(x.size(), [&](const auto& i) { when(unit_pos() == i, [] { continue_loop(); }); barrier(); }); });
  check_parted(rig, "cube", "leaving the kernel", [](Counts x) { when(absolute_pos() >= x.size(), [] { leave(); }); barrier(); });
  check_parted(rig, "cube", "leaving the kernel", [](Counts x) { for_range(x.size(), [&](const auto& i) { barrier(); when(unit_pos() == i, [] { leave(); }); }); });
}

DEVICE_TEST_CASE("a plane operation that some of a plane may not reach is refused", "[lang]") {
  using namespace lang;
  const Rig rig{device};
  if (rig.plane_size() == 1) SKIP("a plane of one unit cannot disagree");
  const std::string test = "the condition";
  check_parted(rig, "plane", test, [](Counts x) { when(unit_pos() < 63, [&] { x(0) = plane_sum(x(unit_pos())); }); });
  check_parted(rig, "plane", test, [](Counts x) { when(unit_pos() <= 64, [&] { x(0) = plane_ballot(x(unit_pos()) > 0); }); });
  check_parted(rig, "plane", test, [](Counts) { when((unit_pos() + 1) / plane_size() == 0, [] { plane_barrier(); }); });
  check_parted(rig, "plane", "the loop's exit", [](Counts x) { for_range(lane_pos(), x.size(), plane_size(), [](const auto&) { plane_barrier(); }); });
  check_parted(rig, "plane", "leaving the kernel", [](Counts x) { when(unit_pos() >= x.size(), [] { leave(); }); x(0) = plane_max(x(unit_pos())); });
}
// clang-format on

DEVICE_TEST_CASE("whole planes may take part in plane operations", "[lang]") {
  using namespace lang;
  const Rig rig{device};
  const std::int64_t lanes = rig.plane_size();
  const auto units = [] { return plane_sum(Index{1} + (unit_pos() & 0)); };

  const auto halves = [&](Counts out) {
    when(unit_pos() < 64, [&] { out(unit_pos()) = units(); });
    when(unit_pos() > 63, [&] { out(unit_pos()) = -units(); });
  };
  CHECK(rig.run<std::int64_t>(128, {.cube_size = {128}}, halves) ==
        each_of(128, [&](const auto& i) { return i < 64 ? lanes : -lanes; }));

  const auto plane_for_each_row = [&](Counts out) {
    const Index row = absolute_pos() / plane_size();
    when(row >= out.size(), [] { leave(); });
    Variable<std::int64_t> count = 0;
    for_range(lane_pos(), row * 5, plane_size(), [&](const auto&) { count += 1; });
    for_range(row % 3, [&](const auto&) { plane_barrier(); });
    out(row) = plane_sum(count);
  };
  CHECK(rig.run<std::int64_t>(7, {4, {128}}, plane_for_each_row) ==
        each_of(7, [](auto row) { return row * 5; }));

  const auto by_axes = [&](Counts out) {
    when(unit_pos(1) == 1 && unit_pos(0) / plane_size() != 1, [&] { out(unit_pos()) = units(); });
  };
  CHECK(rig.run<std::int64_t>(6 * lanes, {.cube_size = {3 * static_cast<std::uint32_t>(lanes), 2}},
                              by_axes) == each_of(6 * lanes, [&](const auto& i) {
    return i / lanes == 3 || i / lanes == 5 ? lanes : 0;
  }));

  const auto by_vote = [&](Counts out) {
    when(plane_any(unit_pos() == 0), [&] { out(unit_pos()) = units(); });
  };
  CHECK(rig.run<std::int64_t>(128, {.cube_size = {128}}, by_vote) ==
        each_of(128, [&](const auto& i) { return i < lanes ? lanes : 0; }));
}

DEVICE_TEST_CASE("a barrier may depend on what the whole cube agrees on", "[lang]") {
  using namespace lang;
  const Rig rig{device};
  const auto halve_until_small = [](Counts out, Counts limits) {
    when(limits(cube_pos()) == 0, [] { leave(); });
    Variable<std::int64_t> own = unit_pos(), turns = 0;
    loop_while([&] { return cube_sum(own) > limits(cube_pos()); }, [&] { own /= 2, turns += 1; });
    when(turns > 0, [] { barrier(); });
    out(cube_pos()) = turns;
  };
  // The sums are 8128, 4032, 1984, 960 and so on.
  CHECK(rig.run<std::int64_t>(3, {3, {128}}, halve_until_small, rig.put(Longs{1000, 0, 5000})) ==
        Longs{3, 0, 1});

  const auto return_in_other_branch = [](Counts out) {
    when(cube_pos() == 0, [&] { when(unit_pos() != 0, [] { leave(); }); },
         [&] { out(1) = cube_max(unit_pos()); });
  };
  CHECK(rig.run<std::int64_t>(2, {2, {128}}, return_in_other_branch) == Longs{0, 127});

  const auto alone = [](Counts out) {
    when(atomic_add(out(0), 1) == 0, [&] { barrier(), out(1) = 7; });
  };
  CHECK(rig.run<std::int64_t>(2, {}, alone) == Longs{1, 7});
}

}  // namespace
}  // namespace cubedock::test
