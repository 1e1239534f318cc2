#include "rig.hpp"

#include <algorithm>

namespace cubedock::test {
namespace {

DEVICE_TEST_CASE("a view is indexed by its strides, and nothing around it is touched", "[lang]") {
  const Rig rig{device};
  const Tensor whole = rig.put(counting<float>(20), {4, 5});
  const lang::Kernel smear{"smear", [](const lang::Tensor<>& y, const lang::Tensor<>& x) {
    const auto row = lang::unit_pos(1) - 1, column = lang::unit_pos(0) - 1;
    y(row, column) = x(row, column) + x(row, column + 1) * 100;
  }};
  smear(rig.stream, {.cube_size = {6, 6}}, whole.sliced(0, 1, 3).sliced(1, 1, 4),
        rig.put(Floats{1, 2, 3, 4, 5, 6}, {3, 2}).transposed());
  CHECK(rig.get<float>(whole) ==
        Floats{0, 1, 2, 3, 4, 5, 301, 503, 5, 9, 10, 402, 604, 6, 14, 15, 16, 17, 18, 19});
}

DEVICE_TEST_CASE("vectors move whole, misaligned, and cut by the end", "[lang]") {
  const Rig rig{device};
  const lang::Kernel twice{"twice", [](const lang::Tensor<>& y, const lang::Tensor<>& x,
                                       const lang::Index& start, int width) {
    const auto i = start + lang::absolute_pos() * width;
    const auto staged = lang::shared(x.dtype(), {8, width});
    staged.vector(width, lang::unit_pos(), 0) = x.vector(width, i);
    lang::barrier();
    y.vector(width, i) = staged.vector(width, lang::unit_pos(), 0) * 2;
  }};
  const auto check = [&]<class T>(T, int width) {
    for (const std::uint64_t cut : {0, 1}) {
      for (const int start : {0, -1}) {
        CAPTURE(sizeof(T), width, cut, start);
        const Tensor y = rig.blank<T>({48});
        twice(rig.stream, {.cube_count = {3}, .cube_size = {8}}, y.sliced(0, cut, 37),
              rig.put(counting<T>(48)).sliced(0, cut, 48), start, width);
        const std::vector<T> seen = rig.get<T>(y);
        for (std::size_t i = 0; i < seen.size(); ++i)
          CHECK(static_cast<double>(seen[i]) == (i < 37 ? 2.0 * static_cast<double>(i) : 0));
      }
    }
  };
  check(float{}, 4);
  check(double{}, 2);
  check(BFloat16{}, 8);
  check(std::int8_t{}, 16);
  check(std::uint8_t{}, 6);
}

DEVICE_TEST_CASE("tensors that overlap see each other's writes", "[lang]") {
  const Rig rig{device};
  const lang::Kernel chain{"chain", [](const lang::Tensor<>& y, const lang::Tensor<>& x) {
    lang::for_range(y.shape(0), [&](const auto& i) { y(i) = x(i) + 1; });
  }};
  const Tensor values = rig.blank<std::int64_t>({12});
  chain(rig.stream, {}, values.sliced(0, 1, 12), values.sliced(0, 0, 11));
  CHECK(rig.get<std::int64_t>(values) == counting<std::int64_t>(12));
}

DEVICE_TEST_CASE("atomics lose no change, in shared memory and in tensors", "[lang]") {
  const Rig rig{device};
  const auto tally = [](const lang::Tensor<>& out) {
    const auto value = lang::cast(lang::absolute_pos() % 100, out.dtype());
    const auto part = lang::shared(out.dtype(), {1});
    lang::when(lang::unit_pos() == 0, [&] { part(0) = 0; });
    lang::barrier();
    lang::atomic_add(part(0), value);
    lang::barrier();
    lang::when(lang::unit_pos() == 0, [&] { lang::atomic_add(out(0), part(0)); });
    lang::atomic_max(out(1), value);
    lang::atomic_min(out(2), 0 - value);
    lang::when(lang::atomic_compare_exchange(out(3), 0, 5) == 0,
               [&] { lang::atomic_add(out(4), 1); });
    lang::atomic_add(out(5), lang::atomic_exchange(out(6), 1) + lang::atomic_add(out(7), 1));
  };
  const lang::LaunchOptions options{.cube_count = {10}, .cube_size = {50}};
  CHECK(rig.run<std::int32_t>(7, options, tally) == std::vector{24750, 99, -99, 5, 1, 499, 1});
  CHECK(rig.run<std::uint32_t>(7, options, tally) ==
        std::vector<std::uint32_t>{24750, 99, 0, 5, 1, 499, 1});
  CHECK(rig.run<float>(7, options, tally) == Floats{24750, 99, -99, 5, 1, 499, 1});
  try {
    CHECK(rig.run<std::int64_t>(7, options, tally) == Longs{24750, 99, -99, 5, 1, 499, 1});
  } catch (const Error& error) {
    REQUIRE(error.code() == ErrorCode::Unsupported);
  }

  const auto flip = [](const lang::Tensor<std::uint32_t>& out) {
    const auto bit = lang::cast<std::uint32_t>(1) << lang::unit_pos();
    lang::atomic_or(out(0), bit);
    lang::atomic_xor(out(1), bit | 1 << 20);
    lang::barrier();
    lang::atomic_and(out(0), ~(bit & 5));
  };
  CHECK(rig.run<std::uint32_t>(2, {.cube_size = {8}}, flip) ==
        std::vector<std::uint32_t>{250, 255});
}

DEVICE_TEST_CASE("a kernel without checks computes the same", "[lang]") {
  const Rig rig{device};
  const auto reverse = [](const lang::Tensor<>& y, const lang::Tensor<>& x) {
    y(lang::unit_pos()) = x(x.shape(-1) - 1 - lang::unit_pos());
  };
  const lang::Kernel checked{"reverse", reverse},
      unchecked{"reverse", reverse, {.check_bounds = false}};
  const Tensor x = rig.put(Floats{1, 2, 3}), y = rig.blank<float>({3});
  unchecked(rig.stream, {.cube_size = {3}}, y, x);
  CHECK(rig.get<float>(y) == Floats{3, 2, 1});
  CHECK(unchecked.code(device, {.cube_size = {3}}, {y, x}).content.size() <
        checked.code(device, {.cube_size = {3}}, {y, x}).content.size());
}

DEVICE_TEST_CASE("indices do not wrap past 2^32 elements", "[.][large][lang]") {
  const Rig rig{device};
  constexpr std::uint64_t count = (std::uint64_t{1} << 32) + 1000;
  if (const std::uint64_t most = device.info().max_allocation_size; most != 0 && most < count) {
    SKIP("the device has no buffer of over 4 GiB");
  }
  const Tensor x = rig.stream.allocate(DType::U8, {count});
  const lang::Kernel mark{"mark", [](const lang::Tensor<>& y) {
    y(lang::absolute_pos()) = lang::cast<std::uint8_t>(lang::absolute_pos() >> 25);
  }};
  mark(rig.stream, {.cube_count = {count / 256 + 1}, .cube_size = {256}}, x);
  for (const std::uint64_t at : {0UL, 1UL << 30, 1UL << 31, count - 1}) {
    CHECK(rig.get<std::uint8_t>(x.sliced(0, at, at + 1))[0] == at >> 25);
  }
}

}  // namespace
}  // namespace cubedock::test
