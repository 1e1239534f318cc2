#include "operations/rope/angles.hpp"

#include "lang/maths/angles.hpp"

#include <bit>
#include <cmath>
#include <numbers>

namespace cubedock::operations::rope {

std::size_t power_count(std::uint64_t pairs) { return pairs != 0 ? std::bit_width(pairs - 1) : 0; }

std::vector<detail::Scalar> constants_for(double base, double scale, std::uint64_t pairs,
                                          DType real) {
  std::vector<detail::Scalar> scalars;
  scalars.reserve(2 * power_count(pairs) + 3);
  const auto add = [&](long double x) {
    const double high = real == DType::F64 ? static_cast<double>(x) : static_cast<float>(x);
    scalars.insert(scalars.end(), {high, static_cast<double>(x - high)});
  };
  add(2 * std::numbers::inv_pi_v<long double> * scale);
  // Not by squaring, which would double the error each time.
  long double exponent = -std::log(static_cast<long double>(base)) / pairs;
  for (std::size_t power = 0; power < power_count(pairs); ++power, exponent *= 2) {
    add(std::exp(exponent));
  }
  return scalars;
}

Pair split(const lang::Value<>& x, DType real) {
  const lang::Value<> given = is_float(x.dtype()) ? x : cast(x, DType::I64);
  const lang::Value<> high = cast(given, real);
  if (is_float(x.dtype()) && size_of(x.dtype()) <= size_of(real)) {
    return {high, lang::cast(0, real)};
  }
  return {high, cast(given - cast(high, given.dtype()), real)};
}

Pair times(const Pair& a, const Pair& b) {
  const Pair main = lang::maths::exact_product(a.high, b.high);
  return {main.high, fma(a.low, b.high, fma(a.high, b.low, main.low))};
}

std::vector<Pair> rates_from(std::span<const Pair> constants, const lang::Index& slot,
                             std::uint32_t width) {
  const std::span powers = constants.subspan(1);
  const auto within = static_cast<std::size_t>(std::countr_zero(width));
  Pair first = constants.front();
  for (std::size_t bit = within; bit < powers.size(); ++bit) {
    const lang::Value<> is_set = (slot & std::int64_t{1} << (bit - within)) != 0;
    first = times(first, {select(is_set, powers[bit].high, 1), select(is_set, powers[bit].low, 0)});
  }
  std::vector rates{first};
  for (std::size_t bit = 0; bit < within; ++bit) {
    for (std::size_t i = 0; i < std::size_t{1} << bit; ++i) {
      rates.push_back(times(rates[i], powers[bit]));
    }
  }
  return rates;
}

Rotation rotation_by(const Pair& quarter_turns) {
  // Both differences are exact.
  const auto within_a_turn = [](const lang::Value<>& x) { return fma(round(x * 0.25), -4, x); };
  const lang::Value<> high = within_a_turn(quarter_turns.high);
  const lang::Value<> low = within_a_turn(quarter_turns.low);
  const auto [whole, bits] = lang::maths::nearest(high + low, 1, 0);
  const lang::Value<> rest = ((high - whole) + low) * (std::numbers::pi / 2);
  const lang::maths::Angle angle{{rest, lang::cast(0, rest.dtype())}, bits};
  return {sine_of(angle, 1), sine_of(angle)};
}

}  // namespace cubedock::operations::rope
