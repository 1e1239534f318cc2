// The logarithms, and the inverse hyperbolic functions that are made from them.
#include "lang/maths/reals.hpp"

#include <numbers>

namespace cubedock::lang {
namespace maths {
namespace {

/// A logarithm is `octaves * log(2) + rest`.
struct Logarithm {
  Real octaves, rest;
};

Real log1p_near_zero(const Real& x) { return fma(x * x, horner(x, Format{x}[log1p_series]), x); }

Logarithm split_logarithm(const Real& x) {
  const auto [fraction, exponent] = decompose(x, std::numbers::sqrt2 / 2);
  return {Format{x}.real(exponent), log1p_near_zero(fraction - 1)};
}

/// `usual` where x is positive and finite.
Real logarithm_or_special(const Real& x, const Real& usual) {
  return select(x > 0, select(x < infinity, usual, x),
                select(x == 0, Format{x}.real(-infinity), not_a_number));
}

Real log_of(const Real& x) {
  const auto [octaves, rest] = split_logarithm(x);
  return logarithm_or_special(x, fma(octaves, std::numbers::ln2, rest));
}

Real log2_of(const Real& x) {
  const auto [octaves, rest] = split_logarithm(x);
  return logarithm_or_special(x, fma(rest, std::numbers::log2e, octaves));
}

Real log10_of(const Real& x) {
  const auto [octaves, rest] = split_logarithm(x);
  const auto pieces = Format{x}[log10_of_2];
  return logarithm_or_special(
      x, fma(octaves, pieces[0], fma(rest, std::numbers::log10e, octaves * pieces[1])));
}

Real log1p_of(const Real& x) {
  const Format format{x};
  const Real sum = 1 + x, lost = x - (sum - 1);
  const auto [fraction, exponent] = decompose(sum, std::numbers::sqrt2 / 2);
  // Nothing counts as lost from a sum that is so large.
  const Real scale = format.power_of_two(format.bias - minimum(exponent, 100));
  const Real rest = log1p_near_zero(fma(lost, scale, fraction - 1));
  return select(x == 0, x,
                logarithm_or_special(sum, fma(format.real(exponent), std::numbers::ln2, rest)));
}

/// log1p(argument), or log(2 x) where x is so large that the argument's squares may overflow.
Real log1p_unless_large(const Real& x, const Real& argument) {
  const Value<> is_large = x > 0x1p60;
  const Real found = log1p_of(select(is_large, x, argument));
  return select(is_large, found + std::numbers::ln2, found);
}

Real asinh_of(const Real& x) {
  const Real size = abs(x), square = x * x;
  return copysign(log1p_unless_large(size, size + square / (1 + sqrt(1 + square))), x);
}

Real acosh_of(const Real& x) {
  const Real above = x - 1;
  const Real root = sqrt(fma(above, above, 2 * above));
  return select(x < 1, not_a_number, log1p_unless_large(x, above + root));
}

Real atanh_of(const Real& x) {
  const Real size = abs(x);
  const Real found = 0.5 * log1p_of(2 * fma(size, size / (1 - size), size));
  return select(size > 1, not_a_number, copysign(found, x));
}

}  // namespace
}  // namespace maths

Value<> log(const Operand& x) { return maths::for_each_real("log", x, maths::log_of); }
Value<> log2(const Operand& x) { return maths::for_each_real("log2", x, maths::log2_of); }
Value<> log10(const Operand& x) { return maths::for_each_real("log10", x, maths::log10_of); }
Value<> log1p(const Operand& x) { return maths::for_each_real("log1p", x, maths::log1p_of); }
Value<> asinh(const Operand& x) { return maths::for_each_real("asinh", x, maths::asinh_of); }
Value<> acosh(const Operand& x) { return maths::for_each_real("acosh", x, maths::acosh_of); }
Value<> atanh(const Operand& x) { return maths::for_each_real("atanh", x, maths::atanh_of); }

}  // namespace cubedock::lang
