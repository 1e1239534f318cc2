#include "rig.hpp"

#include <limits>

namespace cubedock::test {
namespace {

using Counter = lang::Variable<std::int64_t>;

DEVICE_TEST_CASE("a range counts as Python's does, with bounds known only on the device",
                 "[lang]") {
  const Rig rig{device};
  const lang::Kernel add_up{"add_up", [](const lang::Tensor<>& out, const lang::Index& begin,
                                         const lang::Index& end, const lang::Index& step) {
    lang::for_range(begin, end, step,
                    [&](const auto& i) { out.vector(2, 0) += lang::vector({i, 1}); });
  }};
  const auto sum_and_turns = [&](std::int64_t begin, std::int64_t end, std::int64_t step) {
    const Tensor out = rig.blank<std::int64_t>({2});
    add_up(rig.stream, {}, out, begin, end, step);
    return rig.get<std::int64_t>(out);
  };
  constexpr std::int64_t most = std::numeric_limits<std::int64_t>::max();
  CHECK(sum_and_turns(9, -1, -3) == Longs{18, 4});
  CHECK(sum_and_turns(0, 10, 4) == Longs{12, 3});
  CHECK(sum_and_turns(0, 10, -1) == Longs{0, 0});
  CHECK(sum_and_turns(0, 10, 0) == Longs{0, 0});
  CHECK(sum_and_turns(most - 2, most, 5) == Longs{most - 2, 1});
  CHECK(sum_and_turns(2 - most, -most, -5) == Longs{2 - most, 1});
}

DEVICE_TEST_CASE("a loop ends though a few of its steps together would wrap", "[lang]") {
  const Rig rig{device};
  const auto count_down = [](const lang::Tensor<>& out, const lang::Tensor<>& x,
                             std::int64_t step) {
    lang::Variable<> i{x(0)};
    Counter digits = 1;
    lang::loop_while([&] { return i > 0; }, [&] {
      digits = digits * 100 + lang::cast<std::int64_t>(i & 63);
      i -= step;
    });
    out(0) = digits;
  };
  CHECK(rig.run<std::int64_t>(1, {}, count_down, rig.put<std::int32_t>({58}), (1 << 30) - 1) ==
        Longs{158});
  CHECK(rig.run<std::int64_t>(1, {}, count_down, rig.put(Longs{58}), (1L << 62) - 1) == Longs{158});
}

DEVICE_TEST_CASE("units take their own ways through loops", "[lang]") {
  const auto walk = [](const lang::Tensor<>& out) {
    const auto unit = lang::unit_pos();
    lang::when(unit == 5, [] { lang::leave(); });
    Counter sum = 0, rest = unit;
    lang::for_range(100, [&](const auto& i) {
      lang::when(i > unit, [] { lang::break_loop(); });
      lang::when(i % 3 == 0, [] { lang::continue_loop(); }, [&] { sum += i; });
      sum += 100;
    });
    lang::loop_while([&] { return rest > 0; }, [&] { rest /= 2, sum += 10000; });
    out(unit) = sum;
  };
  Longs expected(70);
  for (std::int64_t unit = 0; unit < 70; ++unit) {
    for (std::int64_t i = 0; i <= unit && unit != 5; ++i)
      expected[unit] += i % 3 == 0 ? 0 : i + 100;
    for (std::int64_t rest = unit; rest > 0 && unit != 5; rest /= 2) expected[unit] += 10000;
  }
  CHECK(Rig{device}.run<std::int64_t>(70, {.cube_size = {70}}, walk) == expected);
}

DEVICE_TEST_CASE("a loop over a tensor takes each element once, at every length", "[lang]") {
  const Rig rig{device};
  const lang::Kernel total{"total", [](const lang::Tensor<>& out, const lang::Tensor<>& x) {
    Counter up = 0, down = 0;
    lang::for_range(lang::unit_pos(), x.shape(0), 2, [&](const auto& i) { up = up * 3 + x(i); });
    lang::for_range(x.shape(0) - 1, -1, -1, [&](const auto& i) { down = down * 3 + x(i); });
    out.vector(2, lang::unit_pos(), 0) = lang::vector({up, down});
  }};
  for (std::int64_t length = 0; length < 20; ++length) {
    Longs expected(4);
    for (std::int64_t i = 0; i < length; ++i) {
      expected[i % 2 * 2] = expected[i % 2 * 2] * 3 + i;
      expected[1] = expected[3] = expected[1] * 3 + length - 1 - i;
    }
    const Tensor out = rig.blank<std::int64_t>({2, 2});
    total(rig.stream, {.cube_size = {2}}, out, rig.put(counting<std::int64_t>(length)));
    CHECK(rig.get<std::int64_t>(out) == expected);
  }
}

DEVICE_TEST_CASE("short loops of known length nest, with local arrays", "[lang]") {
  const auto table = [](const lang::Tensor<>& out, const lang::Index& last) {
    const auto products = lang::local<std::int64_t>({3, 4}),
               picked = lang::local<std::int64_t>({300});
    lang::for_range(3, [&](const auto& i) {
      lang::for_range(i, 5, [&](const auto& j) { products(i, j) += (i + 1) * j + last; });
    });
    picked(last) = 7;
    lang::for_range(12, [&](const auto& k) { out(k) = products(k / 4, k % 4) + picked(k); });
  };
  CHECK(Rig{device}.run<std::int64_t>(12, {}, table, 1) ==
        Longs{1, 9, 3, 4, 0, 3, 5, 7, 0, 0, 7, 10});
}

DEVICE_TEST_CASE("an element that was read keeps its value, and so does a copied variable",
                 "[lang]") {
  const auto swap = [](const lang::Tensor<>& out) {
    out.vector(2, 0) = lang::vector({1, 2});
    const auto first = out(0);
    out(0) = out(1);
    out(1) = first;
    Counter a = 3;
    Counter b = a;
    a = 4;
    out(2) = b;
    b = a;
    out(3) = b;
  };
  CHECK(Rig{device}.run<std::int64_t>(4, {}, swap) == Longs{2, 1, 3, 4});
}

}  // namespace
}  // namespace cubedock::test
