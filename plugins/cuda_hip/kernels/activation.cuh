// The smooth activations. Each is x · P(x), for a distribution with P(x) = 1 − P(−x). Its lower
// tail is computed directly, as a factor times e^−exponent, so that a tiny result stays accurate.
#pragma once

#include "cuda_hip/kernels/element.cuh"

#include <cubedock/vocabulary.hpp>

namespace cubedock::gpu {

/// A number as an unrounded sum. An exponent of 80 would magnify its own rounding 80 times.
template <class T>
struct Precise {
  T high, low = 0;
};

template <class T>
CUBEDOCK_DEVICE Precise<T> times(const Precise<T>& a, T b) {
  const T product = a.high * b;
  return {product, multiply_add(a.low, b, multiply_add(a.high, b, -product))};
}

/// For a divisor that is far from the ends of the range.
CUBEDOCK_DEVICE f32 inverse_of(f32 x) { return __fdividef(1, x); }
CUBEDOCK_DEVICE f64 inverse_of(f64 x) { return 1 / x; }

/// Φ(−a) · e^(a²/2). A polynomial in (a − 4) / (a + 4) takes half the time that `erfcx` does.
CUBEDOCK_DEVICE f32 normal_tail_factor(f32 a) {
  const f32 inverse = inverse_of(a + 4), u = (a - 4) * inverse;
  constexpr f32 terms[]{0.000188996519F, 0.00156688169F, -0.00352097282F,
                        -0.00752540242F, 0.0604061855F,  -0.186523307F,
                        0.387136683F,    -0.607896594F,  0.755285139F};
  f32 series = -0.000125558386F;
#pragma unroll
  for (const f32 term : terms) series = multiply_add(series, u, term);
  return series * inverse;
}
CUBEDOCK_DEVICE f64 normal_tail_factor(f64 a) { return 0.5 * erfcx(a * 0.70710678118654752440); }

/// (1 + tanh(u)) / 2 is the logistic function of 2u, and this is 2u = scale · a · (a² + offset).
template <class T>
CUBEDOCK_DEVICE Precise<T> gelu_tanh_exponent(T a) {
  constexpr bool wide = std::is_same_v<T, f64>;
  constexpr Precise<T> scale{T(wide ? 0x1.2444f2a4d8b4bp-4 : 0x1.2444f2p-4),
                             T(wide ? -6.17515e-19 : 2.39883e-09)};
  // Its high part has so few bits that taking the sum from it is exact.
  constexpr Precise<T> offset{T(wide ? 0x1.65d25edd9eep+4 : 0x1.65d24p+4),
                              T(wide ? -4.47679266e-13 : 2.94358301e-05)};
  const T sum = multiply_add(a, a, offset.high);
  const Precise<T> cubic = times<T>({sum, multiply_add(a, a, offset.high - sum) + offset.low}, a);
  const Precise<T> product = times(cubic, scale.high);
  return {product.high, multiply_add(cubic.high, scale.low, product.low)};
}

template <Activation Kind, class T>
CUBEDOCK_DEVICE T activate_smoothly(T x) {
  // Further out the tail is zero in every type, and infinity would make that NaN.
  const T a = fmin(fabs(x), T(Kind == Activation::Silu ? 2048 : 40));
  const Precise<T> exponent = Kind == Activation::Silu   ? Precise<T>{a}
                              : Kind == Activation::Gelu ? times<T>({a}, T(0.5) * a)
                                                         : gelu_tanh_exponent(a);
  // The exponential is applied as two roots, since it underflows before the result does.
  T root = exp(T(-0.5) * exponent.high);
  if (Kind != Activation::Silu) root -= T(0.5) * exponent.low * root;
  const T rest =
      root * (Kind == Activation::Gelu ? normal_tail_factor(a) : inverse_of(1 + root * root));
  return x < 0 ? -a * root * rest : x * (1 - root * rest);
}

/// Calls `function` with a function that applies a smooth activation to one number.
template <class Function>
CUBEDOCK_DEVICE auto visit_smooth(Activation activation, const Function& function) {
  if (activation == Activation::Gelu)
    return function([](auto x) { return activate_smoothly<Activation::Gelu>(x); });
  if (activation == Activation::Silu)
    return function([](auto x) { return activate_smoothly<Activation::Silu>(x); });
  return function([](auto x) { return activate_smoothly<Activation::GeluTanh>(x); });
}

}  // namespace cubedock::gpu
