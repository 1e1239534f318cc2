#include "rig.hpp"

#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

namespace cubedock::test {
namespace {

using lang::absolute_pos;

DEVICE_TEST_CASE("axpy runs, past the end of its tensors too", "[lang]") {
  const lang::Kernel axpy{"axpy", [](const lang::Tensor<float>& y, const lang::Tensor<float>& x,
                                     const lang::Value<float>& a) {
    const auto i = absolute_pos();
    lang::when(i < y.shape(0), [&] { y(i) += a * x(i); });
  }};
  const Rig rig{device};
  const Tensor x = rig.put(Floats{1, 2, 3}), y = rig.put(Floats{1, 2, 3});
  axpy(rig.stream, {.cube_count = {1}, .cube_size = {64}}, y, x, 2.0F);
  CHECK(rig.get<float>(y) == Floats{3, 6, 9});
}

DEVICE_TEST_CASE("integer division has one result for every divisor", "[lang]") {
  const Rig rig{device};
  const auto divide = [](const lang::Tensor<>& out, const lang::Tensor<>& a,
                         const lang::Tensor<>& b) {
    const auto i = absolute_pos();
    out.vector(4, 4 * i) = lang::vector(
        {a(i) / b(i), a(i) % b(i), lang::floor_divide(a(i), b(i)), lang::remainder(a(i), b(i))});
  };
  const auto check = [&]<class T>(T) {
    constexpr T least = std::numeric_limits<T>::min();
    const Tensor a = rig.put<T>({7, -7, 7, -7, 7, least}), b = rig.put<T>({2, 2, -2, -2, 0, -1});
    CHECK(rig.run<T>(24, {.cube_size = {6}}, divide, a, b) ==
          std::vector<T>{3, 1,  3, 1,  -3, -1, -4, 1, -3,    1, -4,    -1,
                         3, -1, 3, -1, 0,  0,  0,  0, least, 0, least, 0});
  };
  check(std::int8_t{});
  check(std::int32_t{});
  check(std::int64_t{});
}

DEVICE_TEST_CASE("division by a constant is exact at the ends of each type", "[lang]") {
  const Rig rig{device};
  const auto check = [&]<class T>(T) {
    using Limits = std::numeric_limits<T>;
    const std::vector<T> divisors{2, 3, 7, 641, 1024, Limits::max() / 2 + 2, Limits::max()};
    const std::vector<T> values{
        0, 6, 7, static_cast<T>(-7), Limits::min(), Limits::max() - 1, Limits::max()};
    const auto divide = [&](const lang::Tensor<>& out, const lang::Tensor<>& x) {
      for (std::size_t i = 0; i < divisors.size(); ++i)
        out(7 * i + absolute_pos()) = x(absolute_pos()) / divisors[i];
    };
    std::vector<T> expected;
    for (std::size_t at = 0; at < 49; ++at) expected.push_back(values[at % 7] / divisors[at / 7]);
    CHECK(rig.run<T>(49, {.cube_size = {7}}, divide, rig.put(values)) == expected);
  };
  check(std::int32_t{});
  check(std::uint32_t{});
  check(std::int64_t{});
}

DEVICE_TEST_CASE("a zero that was chosen keeps its sign when negated", "[lang]") {
  const Rig rig{device};
  const auto negate = [](const lang::Tensor<>& out) {
    out(0) = -lang::cast(lang::cast<std::int64_t>(out(0) > 0), out.dtype());
  };
  CHECK(std::signbit(rig.run<float>(1, {}, negate)[0]));
  CHECK(std::signbit(rig.run<double>(1, {}, negate)[0]));
}

DEVICE_TEST_CASE("an index is 64 bits wide, however small the launch", "[lang]") {
  const Rig rig{device};
  const auto far = [](const lang::Tensor<std::int64_t>& out, const lang::Tensor<std::int64_t>& x) {
    const auto i = absolute_pos();
    out(i) = i * 100000 * 100000 + x(i + (std::int64_t{1} << 32)) + x(i - 1);
  };
  CHECK(rig.run<std::int64_t>(3, {.cube_size = {3}}, far, rig.put(Longs{5, 6, 7})) ==
        Longs{0, 10'000'000'005, 20'000'000'006});
}

DEVICE_TEST_CASE("a cast gives what element_cast does, between all types", "[lang]") {
  const Rig rig{device};
  constexpr double infinity = std::numeric_limits<double>::infinity();
  const std::vector<double> values{0,
                                   1,
                                   -1,
                                   0.5,
                                   -2.5,
                                   100.75,
                                   127,
                                   255,
                                   300,
                                   449,
                                   464,
                                   65519,
                                   65520,
                                   1e-3,
                                   3e-8,
                                   1 + 0x1p-8 + 0x1p-40,
                                   1 + 0x1p-11 + 0x1p-40,
                                   0x1p24 + 0x1p16 + 1,
                                   0x1p31,
                                   -0x1p31 - 1,
                                   0x1p32,
                                   0x1p52 + 0x1p44 + 1,
                                   0x1p63,
                                   1e300,
                                   infinity,
                                   -infinity,
                                   std::nan("")};
  // One kernel for each source type, since a driver may take long over each.
  const lang::Kernel convert{"convert",
                             [](const lang::Tensor<double>& out, const lang::Tensor<>& x) {
    for (const DType to : all_dtypes) {
      out(static_cast<int>(to), absolute_pos()) =
          lang::cast<double>(lang::cast(x(absolute_pos()), to));
    }
  }};
  for (const DType from : all_dtypes) {
    visit_dtype(from, [&]<class From>(From) {
      std::vector<std::byte> bytes(values.size() * sizeof(From));
      std::vector<long double> exact;
      for (const double value : values) {
        const From element = element_cast<From>(value);
        std::memcpy(&bytes[exact.size() * sizeof element], &element, sizeof element);
        exact.push_back(element);
      }
      const Tensor x = rig.stream.allocate(from, {values.size()});
      const Tensor out = rig.blank<double>({all_dtypes.size(), values.size()});
      rig.stream.upload_into(x, bytes);
      convert(rig.stream, {.cube_size = {32}}, out, x);
      const std::vector<double> seen = rig.get<double>(out);
      for (std::size_t at = 0; at < seen.size(); ++at) {
        const DType to = all_dtypes.at(at / values.size());
        const long double given = exact[at % values.size()];
        const double expected = visit_dtype(to, [&]<class To>(To) {
          if constexpr (std::is_integral_v<To>) {
            if (!is_float(from))
              return static_cast<double>(static_cast<To>(static_cast<std::int64_t>(given)));
          }
          return static_cast<double>(element_cast<To>(given));
        });
        if (seen[at] == expected || (std::isnan(seen[at]) && std::isnan(expected))) continue;
        FAIL_CHECK(given << " from " << to_string(from) << " to " << to_string(to) << " gives "
                         << seen[at] << ", not " << expected);
      }
    });
  }
}

DEVICE_TEST_CASE("a value that passes through f16 is rounded", "[lang]") {
  const Rig rig{device};
  const auto round_trip = [](const lang::Tensor<>& out, const lang::Tensor<>& x) {
    out(absolute_pos()) = lang::cast<Float16>(x(absolute_pos()));
  };
  CHECK(rig.run<float>(3, {.cube_size = {3}}, round_trip, rig.put(Floats{2049, 1e-9F, 1e5F})) ==
        Floats{2048, 0, INFINITY});
}

DEVICE_TEST_CASE("a literal and a plain number take the other operand's type", "[lang]") {
  const Rig rig{device};
  const auto scale = [](const lang::Tensor<>& out, const lang::Value<>& by) {
    out(0) = (out(0) + 0.1) * by;
  };
  CHECK(rig.run<double>(1, {}, scale, 0.7) == std::vector{0.1 * 0.7});
  CHECK(rig.run<float>(1, {}, scale, 3) == Floats{0.1F * 3});
}

DEVICE_TEST_CASE("bools go to a kernel and come back", "[lang]") {
  const Rig rig{device};
  const auto invert = [](const lang::Tensor<bool>& out, const lang::Tensor<bool>& x) {
    out(absolute_pos()) = !x(absolute_pos());
  };
  CHECK(rig.run<bool>(3, {.cube_size = {3}}, invert, rig.put<bool>({true, false, true})) ==
        std::vector{false, true, false});
}

DEVICE_TEST_CASE("bits are shifted, counted and multiplied in fours", "[lang]") {
  const Rig rig{device};
  const auto bits = [](const lang::Tensor<std::int32_t>& out, const lang::Value<std::int32_t>& x,
                       const lang::Value<std::int32_t>& far) {
    const auto natural = lang::cast<std::uint32_t>(x);
    out.vector(8, 0) = lang::vector({x << far, x >> far, x >> -far, lang::count_ones(x),
                                     lang::leading_zeros(lang::cast<std::int64_t>(natural)),
                                     lang::packed_dot(x, x, 1), lang::packed_dot(natural, x, 0),
                                     lang::packed_dot(natural, natural, 0)});
  };
  CHECK(rig.run<std::int32_t>(8, {}, bits, std::bit_cast<std::int32_t>(0xff020304), 40) ==
        std::vector{0, -1, -1, 12, 32, 31, 29 - 255, 29 + 255 * 255});
}

DEVICE_TEST_CASE("the extreme of three integers keeps a negation among them", "[lang]") {
  const Rig rig{device};
  const auto extremes = [](const lang::Tensor<>& out, const lang::Tensor<>& x) {
    out(0) = lang::maximum(x(0), lang::abs(x(1)));
    out(1) = lang::minimum(x(0), lang::minimum(x(1), -x(2)));
  };
  CHECK(rig.run<std::int32_t>(2, {}, extremes, rig.put<std::int32_t>({1, -7, 9})) ==
        std::vector{7, -9});
}

DEVICE_TEST_CASE("a float that was 0 or 1 has a float's bits, in a wider integer too", "[lang]") {
  const Rig rig{device};
  const auto widen = [](const lang::Tensor<>& out, const lang::Tensor<>& x) {
    const auto i = lang::unit_pos();
    const auto bit = lang::cast<int>(x(i) != 0) / lang::cast<int>(x(i + 1) != 0);
    out(i) = lang::cast<std::int64_t>(lang::bit_cast<int>(lang::cast<float>(bit)));
  };
  CHECK(rig.run<std::int64_t>(2, {1, {2}}, widen, rig.put<std::uint8_t>({5, 6})) ==
        Longs{0x3f800000, 0});
}

DEVICE_TEST_CASE("a NaN that is known, and then negated, is unequal to itself", "[lang]") {
  const auto choose = [](const lang::Tensor<float>& out) {
    const lang::Value<float> negated = -(lang::Value<float>{NAN} * 2);
    out(0) = select(negated == negated, negated, 7);  // NOLINT(*-redundant-expression)
  };
  CHECK(Rig{device}.run<float>(1, {}, choose) == Floats{7});
}

DEVICE_TEST_CASE("minimum and maximum keep NaN", "[lang]") {
  const Rig rig{device};
  const auto extremes = [](const lang::Tensor<>& out, const lang::Value<>& given) {
    const auto nan = lang::cast(given, out.dtype());
    out.vector(4, 0) = lang::vector({lang::minimum(nan, 1), lang::minimum(1, nan),
                                     lang::maximum(nan, 1), lang::maximum(1, nan)});
  };
  for (const float value : rig.run<float>(4, {}, extremes, std::nan(""))) CHECK(std::isnan(value));
  for (const double value : rig.run<double>(4, {}, extremes, std::nan("")))
    CHECK(std::isnan(value));
}

}  // namespace
}  // namespace cubedock::test
