// Functions of floats. They are written in the language, so every backend has the same ones.
//
// Zeros, infinities and NaN go as in C. Floats that are narrower than f32 are computed in f32, and
// a literal is an f32. docs/language-maths.md states each function's error.
#pragma once

#include <cubedock/lang/value.hpp>

namespace cubedock::lang {

[[nodiscard]] CUBEDOCK_API Value<> exp(const Operand& x);
[[nodiscard]] CUBEDOCK_API Value<> exp2(const Operand& x);
/// These two are `exp(x) - 1` and `log(1 + x)`, without the loss of digits near 0.
[[nodiscard]] CUBEDOCK_API Value<> expm1(const Operand& x);
[[nodiscard]] CUBEDOCK_API Value<> log1p(const Operand& x);
[[nodiscard]] CUBEDOCK_API Value<> log(const Operand& x);
[[nodiscard]] CUBEDOCK_API Value<> log2(const Operand& x);
[[nodiscard]] CUBEDOCK_API Value<> log10(const Operand& x);

/// An exponent of 2 or 3 that is known as the kernel is traced costs only its multiplications.
[[nodiscard]] CUBEDOCK_API Value<> pow(const Operand& base, const Operand& exponent);
/// `1 / sqrt(x)`
[[nodiscard]] CUBEDOCK_API Value<> rsqrt(const Operand& x);
/// `sqrt(a * a + b * b)`, with no overflow or underflow on the way.
[[nodiscard]] CUBEDOCK_API Value<> hypot(const Operand& a, const Operand& b);

/// Angles are in radians.
[[nodiscard]] CUBEDOCK_API Value<> sin(const Operand& x);
[[nodiscard]] CUBEDOCK_API Value<> cos(const Operand& x);
[[nodiscard]] CUBEDOCK_API Value<> tan(const Operand& x);
[[nodiscard]] CUBEDOCK_API Value<> asin(const Operand& x);
[[nodiscard]] CUBEDOCK_API Value<> acos(const Operand& x);
[[nodiscard]] CUBEDOCK_API Value<> atan(const Operand& x);
/// The angle of the point (x, y), from -pi to pi.
[[nodiscard]] CUBEDOCK_API Value<> atan2(const Operand& y, const Operand& x);

[[nodiscard]] CUBEDOCK_API Value<> sinh(const Operand& x);
[[nodiscard]] CUBEDOCK_API Value<> cosh(const Operand& x);
[[nodiscard]] CUBEDOCK_API Value<> tanh(const Operand& x);
[[nodiscard]] CUBEDOCK_API Value<> asinh(const Operand& x);
[[nodiscard]] CUBEDOCK_API Value<> acosh(const Operand& x);
[[nodiscard]] CUBEDOCK_API Value<> atanh(const Operand& x);
[[nodiscard]] CUBEDOCK_API Value<> erf(const Operand& x);

/// The remainder of a quotient that is rounded towards zero. It is exact.
[[nodiscard]] CUBEDOCK_API Value<> fmod(const Operand& a, const Operand& b);
[[nodiscard]] CUBEDOCK_API Value<> copysign(const Operand& magnitude, const Operand& sign);

/// These three give a bool.
[[nodiscard]] CUBEDOCK_API Value<> isnan(const Operand& x);
[[nodiscard]] CUBEDOCK_API Value<> isinf(const Operand& x);
[[nodiscard]] CUBEDOCK_API Value<> isfinite(const Operand& x);

}  // namespace cubedock::lang
