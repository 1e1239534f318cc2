// Each smooth activation is x · P(x), for a distribution with P(x) = 1 − P(−x). Its lower tail is
// computed directly, as a factor times e^−exponent, so that a tiny result keeps its relative
// accuracy. The exponent is a pair, since one of 80 would magnify its own rounding 80 times.
#include "lang/maths/activations.hpp"

#include "lang/maths/reals.hpp"

#include <array>
#include <numbers>

namespace cubedock::lang::maths {
namespace {

/// Φ(−a) · e^(a²/2) · (a + 4) in rising powers of (a − 4) / (a + 4): interpolated at Chebyshev's
/// nodes, as far as the type holds Φ(−a).
constexpr std::array normal_tail_f32{0.755285139,    -0.607896594,   0.387136683,    -0.186523307,
                                     0.0604061855,   -0.00752540242, -0.00352097282, 0.00156688169,
                                     0.000188996519, -0.000125558386};
constexpr std::array normal_tail_f64{
    0.7552851304157515,     -0.6078966419718917,     0.38713740074221886,
    -0.18652185795969417,   0.06039657489069947,     -0.007540188965593059,
    -0.0034796923622425332, 0.0016308184418903596,   0.00013334425401904912,
    -0.0002310948183193762, -1.9078665316613576e-06, 3.5144181157760973e-05,
    7.150055959216099e-07,  -5.918892731763236e-06,  -6.25132104047868e-07,
    1.0198048518135172e-06, 2.6368248576407624e-07,  -1.5426320536771075e-07,
    -7.63808205349045e-08,  1.4578593347036471e-08,  1.3924023993501713e-08,
    7.269545479026325e-11,  -9.65342542022852e-10};

/// Φ(−a) · e^(a²/2)
Real normal_tail_factor(const Real& a, Accuracy accuracy) {
  const auto terms = Format{a}.pick<std::span<const double>>(normal_tail_f32, normal_tail_f64);
  const Real inverse = reciprocal(a + 4, accuracy);
  return horner((a - 4) * inverse, terms) * inverse;
}

std::array<double, 2> in_two_pieces(long double constant, const Format& format) {
  const auto high =
      format.pick<double>(static_cast<float>(constant), static_cast<double>(constant));
  return {high, static_cast<double>(constant - high)};
}

Pair tail_exponent(Activation activation, const Real& a) {
  const Format format{a};
  if (activation == Activation::Silu) return {a, format.real(0)};
  const Pair square = exact_product(a, a);
  if (activation == Activation::Gelu) return {square.high * 0.5, square.low * 0.5};

  // (1 + tanh(u)) / 2 is the logistic function of 2u.
  constexpr long double scale =
      2 * std::numbers::sqrt2_v<long double> * std::numbers::inv_sqrtpi_v<long double>;
  const auto [first, second] = in_two_pieces(scale, format);
  const Pair term = product(square, in_two_pieces(scale * 0.044715L, format));
  const Pair sum = exact_sum(maximum(term.high, first), minimum(term.high, first));
  const Pair cubic = exact_product(sum.high, a);
  return {cubic.high, fma(sum.low + (term.low + second), a, cubic.low)};
}

}  // namespace

Value<> activate(Activation activation, const Value<>& x, Accuracy accuracy) {
  if (activation == Activation::None) return x;
  if (activation == Activation::Relu) return select(x < 0, 0, x);
  // Further out the tail is zero in every type, and infinity would make that NaN.
  const Real a = minimum(abs(x), activation == Activation::Silu ? 2048 : 40);
  const Pair exponent = tail_exponent(activation, a);
  // The exponential is applied as two roots, since it underflows before the result does.
  const Real root = exp(exponent.high * -0.5, accuracy);
  const Real factor = activation == Activation::Gelu ? normal_tail_factor(a, accuracy)
                                                     : reciprocal(fma(root, root, 1), accuracy);
  const Real rest =
      root * (accuracy == Accuracy::Full ? fma(-factor, exponent.low, factor) : factor);
  return select(x < 0, -a * root * rest, x * fma(-root, rest, 1));
}

}  // namespace cubedock::lang::maths
