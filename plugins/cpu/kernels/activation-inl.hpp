// The activations. Included by routines.cpp, once for each instruction set.
//
// Each smooth one is x · P(x), for a distribution with P(x) = 1 − P(−x). Its lower tail is computed
// directly, as a factor times e^−exponent, so that a tiny result keeps its relative accuracy.

namespace cubedock::cpu::HWY_NAMESPACE {

/// A number as an unrounded sum. An exponent of 80 would magnify its own rounding 80 times.
template <class T>
struct Precise {
  Vector<T> high, low = hn::Zero(Tag<T>{});
};

template <class T>
HWY_INLINE Precise<T> precise(long double value) {
  const auto high = static_cast<T>(value);
  return {hn::Set(Tag<T>{}, high), hn::Set(Tag<T>{}, static_cast<T>(value - high))};
}

template <class T>
HWY_INLINE Precise<T> times(const Precise<T>& a, const Precise<T>& b) {
  const Vector<T> product = hn::Mul(a.high, b.high);
#if HWY_NATIVE_FMA
  const Vector<T> lost = hn::MulSub(a.high, b.high, product);
#else
  // Halves of the mantissas multiply without rounding.
  using Bits = hwy::MakeUnsigned<T>;
  const Bits mask = ~Bits{0} << (std::numeric_limits<T>::digits + 1) / 2;
  const Vector<T> upper = hn::BitCast(Tag<T>{}, hn::Set(Tag<Bits>{}, mask));
  const Vector<T> a1 = hn::And(a.high, upper), a2 = hn::Sub(a.high, a1);
  const Vector<T> b1 = hn::And(b.high, upper), b2 = hn::Sub(b.high, b1);
  const Vector<T> lost = hn::MulAdd(a2, b.high, hn::MulAdd(a1, b2, hn::MulSub(a1, b1, product)));
#endif
  return {product, hn::MulAdd(a.high, b.low, hn::MulAdd(a.low, b.high, lost))};
}

/// Of two that are not negative.
template <class T>
HWY_INLINE Precise<T> plus(const Precise<T>& a, const Precise<T>& b) {
  const Vector<T> larger = hn::Max(a.high, b.high), smaller = hn::Min(a.high, b.high);
  const Vector<T> sum = hn::Add(larger, smaller);
  return {sum, hn::Add(hn::Sub(smaller, hn::Sub(sum, larger)), hn::Add(a.low, b.low))};
}

/// Φ(−a) · e^(a²/2) · (a + 4) in powers of (a − 4) / (a + 4), the highest first: interpolated at
/// Chebyshev's nodes, as far as the type holds Φ(−a).
template <class T>
constexpr auto normal_tail_terms() {
  if constexpr (std::is_same_v<T, float>) {
    return std::array{-0.000125558386F, 0.000188996519F, 0.00156688169F, -0.00352097282F,
                      -0.00752540242F,  0.0604061855F,   -0.186523307F,  0.387136683F,
                      -0.607896594F,    0.755285139F};
  } else {
    return std::array{-9.65342542022852e-10,   7.269545479026325e-11,  1.3924023993501713e-08,
                      1.4578593347036471e-08,  -7.63808205349045e-08,  -1.5426320536771075e-07,
                      2.6368248576407624e-07,  1.0198048518135172e-06, -6.25132104047868e-07,
                      -5.918892731763236e-06,  7.150055959216099e-07,  3.5144181157760973e-05,
                      -1.9078665316613576e-06, -0.0002310948183193762, 0.00013334425401904912,
                      0.0016308184418903596,   -0.0034796923622425332, -0.007540188965593059,
                      0.06039657489069947,     -0.18652185795969417,   0.38713740074221886,
                      -0.6078966419718917,     0.7552851304157515};
  }
}

/// Φ(−a) · e^(a²/2)
template <class T>
HWY_INLINE Vector<T> normal_tail_factor(Vector<T> a) {
  const Tag<T> d;
  const Vector<T> four = hn::Set(d, 4), inverse = hn::Div(hn::Set(d, 1), hn::Add(a, four));
  const Vector<T> u = hn::Mul(hn::Sub(a, four), inverse);
  static constexpr auto terms = normal_tail_terms<T>();
  Vector<T> series = hn::Zero(d);
  for (const T term : terms) series = hn::MulAdd(series, u, hn::Set(d, term));
  return hn::Mul(series, inverse);
}

template <class T>
HWY_INLINE Precise<T> tail_exponent(Activation activation, const Precise<T>& a) {
  if (activation == Activation::Silu) return a;
  const Precise<T> square = times(a, a);
  if (activation == Activation::Gelu) {
    const Vector<T> half = hn::Set(Tag<T>{}, 0.5);
    return {hn::Mul(square.high, half), hn::Mul(square.low, half)};
  }
  // (1 + tanh(u)) / 2 is the logistic function of 2u.
  constexpr long double scale =
      2 * std::numbers::sqrt2_v<long double> * std::numbers::inv_sqrtpi_v<long double>;
  return times(plus(times(square, precise<T>(scale * 0.044715L)), precise<T>(scale)), a);
}

template <class T>
HWY_NOINLINE Vector<T> activate_smoothly(Activation activation, Vector<T> x) {
  const Tag<T> d;
  const Vector<T> one = hn::Set(d, 1);
  // Further out the tail is zero in every type, and infinity would make that NaN.
  const Vector<T> a = hn::Min(hn::Abs(x), hn::Set(d, activation == Activation::Silu ? 2048 : 40));
  const Precise<T> exponent = tail_exponent<T>(activation, {a});
  // The exponential is applied as two roots, since it underflows before the result does.
  const Vector<T> root = hn::Exp(d, hn::Mul(exponent.high, hn::Set(d, -0.5)));
  const Vector<T> factor = activation == Activation::Gelu
                               ? normal_tail_factor<T>(a)
                               : hn::Div(one, hn::MulAdd(root, root, one));
  const Vector<T> rest = hn::Mul(root, hn::NegMulAdd(factor, exponent.low, factor));
  const auto is_negative = hn::Lt(x, hn::Zero(d));
  return hn::Mul(hn::IfThenElse(is_negative, hn::Mul(hn::Neg(a), root), x),
                 hn::IfThenElse(is_negative, rest, hn::NegMulAdd(root, rest, one)));
}

template <class T>
HWY_INLINE Vector<T> activate(Activation activation, Vector<T> x) {
  if (activation == Activation::Relu) return hn::IfThenZeroElse(hn::Lt(x, hn::Zero(Tag<T>{})), x);
  if constexpr (std::is_floating_point_v<T>) {
    if (activation != Activation::None) return activate_smoothly<T>(activation, x);
  }
  return x;
}

}  // namespace cubedock::cpu::HWY_NAMESPACE
