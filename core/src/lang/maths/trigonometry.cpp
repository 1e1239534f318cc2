// The circular functions and their inverses.
#include "lang/maths/angles.hpp"

namespace cubedock::lang {
namespace maths {
namespace {

/// Negates x where the top bit of `bits` is set.
Real flip(const Real& x, const Value<>& bits) {
  const Format format{x};
  return bit_cast(format.bits(x) ^ (bits & format.bits(-0.0)), format.dtype);
}

Value<> to_top(const Value<>& bits, int bit) {
  return bits << (8 * static_cast<int>(size_of(bits.dtype())) - 1 - bit);
}

Real sin_of(const Real& x) { return flip(sine_of(reduce_angle(abs(x))), Format{x}.bits(x)); }

Real cos_of(const Real& x) { return sine_of(reduce_angle(abs(x)), 1); }

Real tan_of(const Real& x) {
  const Format format{x};
  const auto [rest, quarters] = reduce_angle(abs(x));
  const Real square = rest.high * rest.high;
  const Real tangent = rest.high + fma(rest.high, square * horner(square, format[tan_series]),
                                       fma(rest.low, square, rest.low));
  return flip(select((quarters & 1) == 0, tangent, -1 / tangent), format.bits(x));
}

/// So many quarter turns, less x.
Real short_of_quarters(int count, const Real& x) {
  const auto pieces = Format{x}[half_pi_pair];
  return (count * pieces[0] - x) + count * pieces[1];
}

/// asin(|x|) up to |x| = 1/2, and acos(|x|) / 2 above that.
Real folded_arcsine(const Real& x) {
  const Real size = abs(x);
  const Value<> is_small = size <= 0.5;
  const Real square = select(is_small, x * x, fma(size, -0.5, 0.5));
  const Real sine = select(is_small, size, sqrt(square));
  return fma(sine, square * horner(square, Format{x}[asin_series]), sine);
}

Real asin_of(const Real& x) {
  const Real folded = folded_arcsine(x);
  return copysign(select(abs(x) <= 0.5, folded, short_of_quarters(1, 2 * folded)), x);
}

Real acos_of(const Real& x) {
  const Real folded = folded_arcsine(x), twice = 2 * folded;
  const Real middle = Format{x}[half_pi_pair][0] - copysign(folded, x);
  return select(abs(x) <= 0.5, middle, select(x < 0, short_of_quarters(2, twice), twice));
}

Real atan_of(const Real& x) {
  const Real size = abs(x);
  const Real folded = odd_series(select(size > 1, 1 / size, size), Format{x}[atan_series]);
  return copysign(select(size > 1, short_of_quarters(1, folded), folded), x);
}

Real atan2_of(const Real& y, const Real& x) {
  const Format format{x};
  const Real rise = abs(y), run = abs(x), larger = maximum(rise, run);
  // A device may divide by way of the reciprocal, which must then be a normal number.
  const Real scale =
      select(larger > 0x1p64, 0x1p-32, select(larger < 0x1p-64, 0x1p32, format.real(1)));
  const Real ratio = (minimum(rise, run) * scale) / (larger * scale);
  const Real folded =
      odd_series(select(rise == run, format.real(rise != 0), ratio), format[atan_series]);
  const Value<> is_left = format.bits(x) < 0;
  const Real steep = short_of_quarters(1, select(is_left, -folded, folded));
  const Real flat = select(is_left, short_of_quarters(2, folded), folded);
  return copysign(select(rise > run, steep, flat), y);
}

}  // namespace

Real sine_of(const Angle& angle, int added) {
  const Real rest = angle.rest.high, square = rest * rest;
  const Format format{rest};
  const Value<> quarters = angle.quarters + added;
  const Real cosine = fma(square, horner(square, format[cos_series]), 1);
  return flip(select((quarters & 1) == 0, odd_series(rest, format[sin_series]), cosine),
              to_top(quarters, 1));
}

}  // namespace maths

Value<> sin(const Operand& x) { return maths::for_each_real("sin", x, maths::sin_of); }
Value<> cos(const Operand& x) { return maths::for_each_real("cos", x, maths::cos_of); }
Value<> tan(const Operand& x) { return maths::for_each_real("tan", x, maths::tan_of); }
Value<> asin(const Operand& x) { return maths::for_each_real("asin", x, maths::asin_of); }
Value<> acos(const Operand& x) { return maths::for_each_real("acos", x, maths::acos_of); }
Value<> atan(const Operand& x) { return maths::for_each_real("atan", x, maths::atan_of); }

Value<> atan2(const Operand& y, const Operand& x) {
  return maths::for_each_real("atan2", y, x, maths::atan2_of);
}

}  // namespace cubedock::lang
