// Powers, roots and the exact remainder.
#include "lang/maths/reals.hpp"

#include <cubedock/lang/control.hpp>

#include <numbers>

namespace cubedock::lang {
namespace maths {
namespace {

/// With ten more bits than a real has, since a power loses as many as its exponent has.
Pair precise_log2(const Real& x) {
  const Format format{x};
  const auto [fraction, exponent] = decompose(x, std::numbers::sqrt2 / 2);
  // log(1 + f) is 2 atanh(s), where s is f / (2 + f).
  const Real f = fraction - 1, inverse = 1 / (fraction + 1), s = f * inverse;
  const Pair back = exact_product(s, f);
  const Real s_low = (fma(s, -2, f) - back.high - back.low) * inverse;

  const Pair square = exact_product(s, s), cube = exact_product(square.high, s);
  const Real z = square.high;
  const Pair thrice = exact_sum(2 * s, s), most = exact_sum(thrice.high, cube.high);
  const Real lows = fma(s_low, fma(fma(z, z, z), 3, 3), fma(square.low, s, cube.low));
  const Real rest =
      fma(cube.high * z, horner(z, format[atanh_series]), lows + thrice.low + most.low);

  const Pair part = product(exact_sum(most.high, rest), format[atanh_to_log2_pair]);
  const Pair total = exact_sum(format.real(exponent), part.high);
  return {total.high, total.low + part.low};
}

/// Its error before the last rounding is small enough that an exact power comes out as that.
Real precise_exp2(const Pair& x) {
  const Format format{x.high};
  const Real high = clamped(x.high, format.pick(160, 1085));
  const Nearest n = nearest(high, 1, 2 * format.bias);
  const Pair rest = product({high - n.whole, clamped(x.low, 0x1p-10)}, format[ln2_pair]);
  const Pair most = exact_sum(format.real(1), rest.high);
  const Real r = rest.high + rest.low;
  return scaled(most.high + fma(r * r, horner(r, format[expm1_series]), most.low + rest.low),
                n.bits);
}

/// It differs from the square root at -0 and at minus infinity.
Real half_power_of(const Real& x, const Real&) { return abs(select(isinf(x), x, sqrt(x))); }

Real pow_of(const Real& x, const Real& y) {
  const Format format{x};
  const Real size = abs(x);
  // Beyond this, every power is 0, 1 or infinite.
  const Real bounded = clamped(y, 0x1p70);
  const Pair logarithm = precise_log2(size);
  const Pair power = exact_product(bounded, logarithm.high);
  const Real usual = precise_exp2({power.high, fma(bounded, logarithm.low, power.low)});
  const Real extreme = select((size == 0) == (y < 0), format.real(infinity), 0);
  const Value<> is_extreme = size == 0 || size == infinity;
  const Real magnitude = select(is_extreme, extreme, usual);

  const Value<> is_whole = trunc(y) == y, is_odd = is_whole && 2 * trunc(0.5 * y) != y;
  const Value<> is_undefined = x != x || y != y || (x < 0 && !is_whole && !is_extreme);
  const Real found = select(is_odd, copysign(magnitude, x), magnitude);
  return select(x == 1 || y == 0, 1, select(is_undefined, not_a_number, found));
}

Real hypot_of(const Real& a, const Real& b) {
  const Format format{a};
  const Real larger = maximum(abs(a), abs(b));
  const double limit = format.pick(0x1p50, 0x1p450), step = format.pick(0x1p100, 0x1p700);
  const auto by_size = [&](double if_large) {
    return select(larger > limit, if_large,
                  select(larger < 1 / limit, 1 / if_large, format.real(1)));
  };
  const Real x = a * by_size(1 / step), y = b * by_size(1 / step);
  return select(isinf(a) || isinf(b), infinity, sqrt(fma(x, x, y * y)) * by_size(step));
}

/// Long division, a few bits at a time so that each product is exact. `a` is at least `b`.
Real positive_remainder(const Real& a, const Real& b) {
  const Format format{a};
  const Decomposed dividend = decompose(a, 1), divisor = decompose(b, 1);
  const Pair parts = halves(divisor.fraction);
  const Real inverse = 1 / divisor.fraction;
  Variable<> rest{dividend.fraction}, places{dividend.exponent - divisor.exponent};
  loop([&] {
    const Value<> step = minimum(places, format.pick(10, 23));
    const Real raised = rest * format.power_of_two(step + format.bias);
    const Real quotient = -round(raised * inverse);
    rest = fma(quotient, parts.low, fma(quotient, parts.high, raised));
    places -= step;
    when(places <= 0, [] { break_loop(); });
  });
  return scaled(select(rest < 0, rest + divisor.fraction, rest),
                divisor.exponent + 2 * format.bias);
}

Real fmod_of(const Real& x, const Real& y) {
  const Real a = abs(x), b = abs(y);
  Variable<> rest{select(a < b, a, not_a_number)};
  when(a >= b && a < infinity && b > 0, [&] { rest = positive_remainder(a, b); });
  return copysign(rest, x);
}

}  // namespace
}  // namespace maths

Value<> pow(const Operand& base, const Operand& exponent) {
  using maths::Real;
  const auto known = maths::known_second("pow", base, exponent);
  auto* function = maths::pow_of;
  if (known == 2) function = [](const Real& x, const Real&) { return x * x; };
  if (known == 3) function = [](const Real& x, const Real&) { return x * x * x; };
  if (known == 0.5) function = maths::half_power_of;
  return maths::for_each_real("pow", base, exponent, function);
}

Value<> rsqrt(const Operand& x) {
  return maths::for_each_real("rsqrt", x, [](const maths::Real& real) { return 1 / sqrt(real); });
}

Value<> hypot(const Operand& a, const Operand& b) {
  return maths::for_each_real("hypot", a, b, maths::hypot_of);
}

Value<> fmod(const Operand& a, const Operand& b) {
  return maths::for_each_real("fmod", a, b, maths::fmod_of);
}

}  // namespace cubedock::lang
