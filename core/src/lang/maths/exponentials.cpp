// The exponentials, and the functions that are made from them.
#include "lang/maths/reals.hpp"

#include <numbers>

namespace cubedock::lang {
namespace maths {
namespace {

using std::numbers::log2e;

/// x - n log(2) * step
Real beyond_octaves(const Real& x, const Real& n, int step) {
  const auto pieces = Format{x}[ln2];
  return fma(n, -step * pieces[1], fma(n, -step * pieces[0], x));
}

/// e^x is e^rest * root * root. One power of two would not reach the subnormals or infinity.
struct Exponential {
  Real rest, root;
};

Exponential split_exponential(const Real& given) {
  const Format format{given};
  const Real x = clamped(given, format.pick(105, 747));
  const Nearest half = nearest(x, log2e / 2, format.bias);
  return {beyond_octaves(x, half.whole, 2), format.power_of_two(half.bits)};
}

Real exp_of(const Real& x) {
  const auto [rest, root] = split_exponential(x);
  return exp_near_zero(rest) * root * root;
}

Real exp2_of(const Real& given) {
  const Format format{given};
  const Real x = clamped(given, format.pick(152, 1077));
  const Nearest n = nearest(x, 1, 2 * format.bias);
  return scaled(exp2_near_zero(x - n.whole), n.bits);
}

/// Where the result is known to be a normal number.
Real normal_exp2(const Real& x) {
  const Format format{x};
  const Nearest n = nearest(x, 1, format.bias);
  return exp2_near_zero(x - n.whole) * format.power_of_two(n.bits);
}

Real expm1_of(const Real& given) {
  const Format format{given};
  const Real x = minimum(maximum(given, -40), format.pick(89, 710));
  const Nearest n = nearest(x, log2e, format.bias - 1);
  const Real rest = beyond_octaves(x, n.whole, 1);
  const Real small = fma(rest * rest, horner(rest, format[expm1_series]), rest);
  // 2^n itself may overflow where the result does not.
  const Real half = format.power_of_two(n.bits);
  return select(abs(x) < 0x1p-60, x, 2 * fma(half, small, half - 0.5));
}

/// e^|x| / 2. The device's own exp2 would leave too little of the error for what follows.
Real half_exp(const Real& x) {
  const auto [rest, root] = split_exponential(abs(x));
  return fma(rest, horner(rest, Format{x}[exp_series]), 1) * root * (0.5 * root);
}

Real sinh_of(const Real& x) {
  const Real size = abs(x), half = half_exp(x);
  return copysign(select(size < 1, odd_series(size, Format{x}[sinh_series]), half - 0.25 / half),
                  x);
}

Real cosh_of(const Real& x) {
  const Real half = half_exp(x);
  return maximum(half + 0.25 / half, 1);
}

Real tanh_of(const Real& x) {
  const Format format{x};
  const Real size = abs(x);
  const Real decay = normal_exp2(minimum(size, 20) * (-2 * log2e));
  const Real far = fma(decay, horner(decay, format[tanh_tail]), 1);
  return copysign(select(size >= 1, far, odd_series(size, format[tanh_series])), x);
}

Real erf_of(const Real& x) {
  const Format format{x};
  const Real size = abs(x);
  const Real near = fma(size, horner(x * x, format[erf_series]), size);
  const Real beyond = minimum(size - 1, format.pick(3, 5));
  return copysign(select(size >= 1, 1 - normal_exp2(horner(beyond, format[erf_tail])), near), x);
}

}  // namespace
}  // namespace maths

Value<> exp(const Operand& x) { return maths::for_each_real("exp", x, maths::exp_of); }
Value<> exp2(const Operand& x) { return maths::for_each_real("exp2", x, maths::exp2_of); }
Value<> expm1(const Operand& x) { return maths::for_each_real("expm1", x, maths::expm1_of); }
Value<> sinh(const Operand& x) { return maths::for_each_real("sinh", x, maths::sinh_of); }
Value<> cosh(const Operand& x) { return maths::for_each_real("cosh", x, maths::cosh_of); }
Value<> tanh(const Operand& x) { return maths::for_each_real("tanh", x, maths::tanh_of); }
Value<> erf(const Operand& x) { return maths::for_each_real("erf", x, maths::erf_of); }

}  // namespace cubedock::lang
