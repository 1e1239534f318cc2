// Each maths function against long double, within the error that docs/language-maths.md states.
//
// CUBEDOCK_TEST_DRAWS=COUNT draws so many arguments, and prints each function's worst error.
#include "subnormals.hpp"

#include <fmt/format.h>

#include <cmath>
#include <cstring>
#include <numbers>
#include <random>

namespace cubedock::test {
namespace {

using Exact = long double;

struct MathsFunction {
  std::string name;
  lang::Value<> (*on_device)(const lang::Operand&, const lang::Operand&);
  Exact (*exactly)(Exact, Exact);
};

#define CUBEDOCK_MATHS(name, on_device, exactly)                                \
  MathsFunction {                                                               \
    name, [](const lang::Operand& x, [[maybe_unused]] const lang::Operand& y) { \
      return on_device;                                                         \
    }, [](Exact x, [[maybe_unused]] Exact y) { return exactly; }                \
  }
#define CUBEDOCK_UNARY(name) CUBEDOCK_MATHS(#name, lang::name(x), std::name(x))
#define CUBEDOCK_BINARY(name) CUBEDOCK_MATHS(#name, lang::name(x, y), std::name(x, y))

const std::array maths_functions{CUBEDOCK_UNARY(exp),
                                 CUBEDOCK_UNARY(exp2),
                                 CUBEDOCK_UNARY(expm1),
                                 CUBEDOCK_UNARY(log),
                                 CUBEDOCK_UNARY(log2),
                                 CUBEDOCK_UNARY(log10),
                                 CUBEDOCK_UNARY(log1p),
                                 CUBEDOCK_UNARY(sin),
                                 CUBEDOCK_UNARY(cos),
                                 CUBEDOCK_UNARY(tan),
                                 CUBEDOCK_UNARY(asin),
                                 CUBEDOCK_UNARY(acos),
                                 CUBEDOCK_UNARY(atan),
                                 CUBEDOCK_UNARY(sinh),
                                 CUBEDOCK_UNARY(cosh),
                                 CUBEDOCK_UNARY(tanh),
                                 CUBEDOCK_UNARY(asinh),
                                 CUBEDOCK_UNARY(acosh),
                                 CUBEDOCK_UNARY(atanh),
                                 CUBEDOCK_UNARY(erf),
                                 CUBEDOCK_UNARY(sqrt),
                                 CUBEDOCK_BINARY(pow),
                                 CUBEDOCK_BINARY(atan2),
                                 CUBEDOCK_BINARY(hypot),
                                 CUBEDOCK_BINARY(fmod),
                                 CUBEDOCK_BINARY(copysign),
                                 CUBEDOCK_MATHS("rsqrt", lang::rsqrt(x), 1 / std::sqrt(x)),
                                 CUBEDOCK_MATHS("/", x / y, x / y)};
#undef CUBEDOCK_BINARY
#undef CUBEDOCK_UNARY
#undef CUBEDOCK_MATHS

/// From the manual's table, whose rows end with the bounds for f32 and f64.
double stated_error(const std::string& name, DType dtype) {
  const std::string_view rows =
#include "maths_errors.inc"
      ;
  const std::size_t at = rows.find('`' + name + '`');
  REQUIRE(at != std::string_view::npos);
  std::size_t cell = rows.find('|', at);
  if (dtype == DType::F64) cell = rows.find('|', cell + 1);
  return std::stod(std::string{rows.substr(cell + 1)});
}

/// In units of the last place. NaN, infinity, and zero with its sign must be just that.
template <class T>
double error_of(T found, Exact exact) {
  using Limits = std::numeric_limits<T>;
  if (std::isnan(exact) || std::isnan(found))
    return std::isnan(exact) == std::isnan(found) ? 0 : HUGE_VAL;
  if (std::signbit(found) != std::signbit(exact)) return HUGE_VAL;
  if (std::isinf(exact) || exact == 0) return found == exact ? 0 : HUGE_VAL;
  // Infinity counts as the number after the largest.
  const Exact limit = std::ldexp(Exact{1}, Limits::max_exponent);
  const Exact distance = std::min<Exact>(std::abs(found), limit) - std::min(std::abs(exact), limit);
  const int exponent =
      std::clamp(std::ilogb(exact) + 1, Limits::min_exponent, Limits::max_exponent);
  return static_cast<double>(std::ldexp(std::abs(distance), Limits::digits - exponent));
}

template <class T>
class MathsArguments {
 public:
  explicit MathsArguments(std::size_t count) {
    using Limits = std::numeric_limits<T>;
    // The last few are as near to a multiple of pi/2 as floats of some size come.
    std::vector<T> special{0,
                           0.5,
                           1,
                           2,
                           3,
                           10,
                           1e30F,
                           Limits::denorm_min(),
                           Limits::min(),
                           Limits::max(),
                           Limits::infinity(),
                           Limits::quiet_NaN(),
                           1 + Limits::epsilon(),
                           1 - Limits::epsilon() / 2,
                           2 / Limits::epsilon() - 1,
                           2 / Limits::epsilon(),
                           std::log(Limits::max()),
                           std::log(Limits::denorm_min()),
                           std::acosh(Limits::max()),
                           std::numbers::pi_v<T>,
                           252.89820861816406F,
                           0x1.f37c8ap+95F};
    if constexpr (sizeof(T) == 8)
      special.insert(special.end(), {45.553093477052, 0x1.6ac5b262ca1ffp+849});
    for (std::size_t i = special.size(); i-- > 0;) special.push_back(-special[i]);
    for (const T a : special) {
      x.insert(x.end(), special.size(), a);
      y.insert(y.end(), special.begin(), special.end());
    }
    for (std::size_t i = 0; i < count; ++i) {
      x.push_back(draw());
      // A third are such that the power is in range, or nearly.
      const Exact exponent = within(1.2 * Limits::max_exponent) / std::log2(std::abs(x.back()));
      y.push_back(i % 3 != 0 ? draw()
                             : static_cast<T>(x.back() < 0 ? std::round(exponent) : exponent));
    }
  }

  std::vector<T> x, y;

 private:
  Exact within(Exact limit) { return limit * static_cast<std::int64_t>(random_()) * 0x1p-63L; }

  T draw() {
    const std::uint64_t bits = random_();
    const Exact size = std::exp2(within(32)), sign = (bits & 1) != 0 ? -1 : 1;
    T any{};
    std::memcpy(&any, &bits, sizeof any);
    const std::array<Exact, 10> kinds{
        any,
        any,
        within(1),
        within(2),
        within(10),
        within(0.8 * std::numeric_limits<T>::max_exponent),
        sign * size,
        sign + within(1) / (1 + size * size),
        std::round(within(40)),
        std::round(sign * std::sqrt(size) * 300) * std::numbers::pi_v<Exact> / 2};
    return static_cast<T>(kinds.at(random_() % kinds.size()));
  }

  std::mt19937_64 random_{19};
};

template <class T, class Function>
std::vector<T> map_on(const Rig& rig, const std::vector<T>& x, const std::vector<T>& y,
                      const Function& function) {
  const auto kernel = [&](const lang::Tensor<>& out, const lang::Tensor<>& a,
                          const lang::Tensor<>& b) {
    const auto i = lang::absolute_pos();
    out(i) = lang::cast(function(a(i), b(i)), out.dtype());
  };
  return rig.run<T>(x.size(), {.cube_count = {x.size() / 64 + 1}, .cube_size = {64}}, kernel,
                    rig.put(x), rig.put(y));
}

template <class T>
void check_maths_errors(const Device& device) {
  const std::vector<std::string> asked = environment_list("CUBEDOCK_TEST_DRAWS");
  const MathsArguments<T> arguments{asked.empty() ? 10'000 : std::stoul(asked[0])};
  const auto &x = arguments.x, &y = arguments.y;
  const Rig rig{device};
  const bool flushes = !keeps_subnormals<T>(rig);
  constexpr T least = std::numeric_limits<T>::min();
  const auto flushed = [](T given) { return std::abs(given) < least ? 0 * given : given; };
  for (const auto& [name, on_device, exactly] : maths_functions) {
    const std::vector<T> found = map_on(rig, x, y, on_device);
    double worst = 0;
    std::size_t at = 0;
    for (std::size_t i = 0; i < found.size(); ++i) {
      const Exact exact = exactly(x[i], y[i]);
      double error = error_of(found[i], exact);
      if (flushes) {
        const Exact other = exactly(flushed(x[i]), flushed(y[i]));
        error = std::abs(found[i] - other) <= least || std::abs(found[i] - exact) <= least
                    ? 0
                    : std::min(error, error_of(found[i], other));
      }
      if (error > worst) std::tie(worst, at) = std::pair{error, i};
    }
    const std::string report =
        fmt::format("{} {} {}: {:.2f} at {}, {}, which gives {}", device.id(),
                    to_string(dtype_of<T>), name, worst, x[at], y[at], found[at]);
    if (!asked.empty()) fmt::print("{}\n", report);
    INFO(report);
    CHECK(worst <= stated_error(name, dtype_of<T>));
  }
}

DEVICE_TEST_CASE("f32 maths is within its stated errors", "[lang][maths]") {
  check_maths_errors<float>(device);
}

DEVICE_TEST_CASE("f64 maths is within its stated errors", "[lang][maths]") {
  try {
    check_maths_errors<double>(device);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::Unsupported) throw;
    SKIP(error.what());
  }
}

DEVICE_TEST_CASE("powers and logarithms that are whole numbers come out exactly", "[lang][maths]") {
  const Rig rig{device};
  Floats bases, exponents, powers;
  for (int base = -40; base <= 40; ++base) {
    for (int exponent = 0; exponent < 24 && std::abs(std::pow(base, exponent)) < 0x1p24;
         ++exponent) {
      bases.push_back(static_cast<float>(base));
      exponents.push_back(static_cast<float>(exponent));
      powers.push_back(static_cast<float>(std::pow(base, exponent)));
    }
  }
  CHECK(map_on(rig, bases, exponents, lang::pow) == powers);
  const auto apply = [&](lang::Value<> (*function)(const lang::Operand&), const Floats& x) {
    return map_on(rig, x, x,
                  [&](const lang::Operand& a, const lang::Operand&) { return function(a); });
  };
  const Floats twos{0x1p-126F, 0.5, 1, 8, 0x1p127F}, octaves{-126, -1, 0, 3, 127};
  CHECK(apply(lang::exp2, octaves) == twos);
  CHECK(apply(lang::log2, twos) == octaves);
  CHECK(apply(lang::log10, {1, 10, 100, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9}) == counting<float>(10));
  for (const auto function : {lang::exp, lang::cos, lang::cosh})
    CHECK(apply(function, {0}) == Floats{1});
  for (const auto function : {lang::tanh, lang::erf}) {
    CHECK(apply(function, {-20, 1e30F, HUGE_VALF}) == Floats{-1, 1, 1});
  }
}

DEVICE_TEST_CASE("a quotient with a constant zero has its sign or is infinite", "[lang][maths]") {
  const auto divide = [](const lang::Tensor<float>& out, const lang::Value<float>& x) {
    out.vector(3, 0) = lang::vector({x / 0, x / -0.0, lang::copysign(1, 0 / x)});
  };
  CHECK(Rig{device}.run<float>(3, {}, divide, -2.0) == Floats{-HUGE_VALF, HUGE_VALF, -1});
}

DEVICE_TEST_CASE("maths takes vectors, literals and untyped numbers", "[lang][maths]") {
  const Rig rig{device};
  const auto kernel = [](const lang::Tensor<float>& out, const lang::Value<>& three) {
    const auto x = lang::vector({-2.0, lang::Value<float>{three}});
    out.vector(2, 0) = lang::pow(x, 2);
    out.vector(2, 2) = lang::pow(x, 3);
    out.vector(2, 4) = lang::pow(2, x);
    out.vector(2, 6) = lang::fmod(7, x);
    out.vector(2, 8) = lang::vector({lang::exp2(three), lang::log2(16)});
  };
  CHECK(rig.run<float>(10, {}, kernel, 3) == Floats{4, 9, -8, 27, 0.25, 8, 1, 1, 8, 4});
}

DEVICE_TEST_CASE("narrow floats get the result of f32, rounded", "[lang][maths]") {
  const Rig rig{device};
  const auto check = [&]<class T>(T) {
    std::vector<T> x(std::size_t{1} << 8 * sizeof(T));
    for (std::size_t i = 0; i < x.size(); ++i) x[i].bits = static_cast<decltype(T::bits)>(i);
    const auto function = [](const lang::Operand& a, const lang::Operand&) { return lang::exp(a); };
    const auto classify = [](const lang::Operand& a, const lang::Operand&) {
      return lang::select(lang::isnan(a), 1, 0) + lang::select(lang::isinf(a), 2, 0) +
             lang::select(lang::isfinite(a), 4, 0);
    };
    const Floats wide{x.begin(), x.end()}, expected = map_on(rig, wide, wide, function);
    const std::vector<T> found = map_on(rig, x, x, function), kinds = map_on(rig, x, x, classify);
    std::size_t wrong = 0;
    for (std::size_t i = 0; i < x.size(); ++i) {
      wrong += error_of<float>(found[i], static_cast<float>(T{expected[i]})) != 0;
      wrong += kinds[i] != (std::isnan(wide[i]) ? 1.0F : std::isinf(wide[i]) ? 2.0F : 4.0F);
    }
    CHECK(wrong == 0);
  };
  check(Float16{});
  check(BFloat16{});
  check(Float8E4M3{});
}

}  // namespace
}  // namespace cubedock::test
