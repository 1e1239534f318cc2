// What the maths functions are made from. Each is written once, for a scalar of f32 or of f64.
//
// None relies on `fma` rounding once, or on a quotient or a root being correctly rounded.
#pragma once

#include "lang/maths/tables.hpp"

#include <cubedock/lang/maths.hpp>

#include <limits>
#include <span>
#include <string_view>

namespace cubedock::lang::maths {

using Real = Value<>;

inline constexpr double infinity = std::numeric_limits<double>::infinity();
inline constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

/// Applies a function to each element of operands of any float type.
[[nodiscard]] Value<> for_each_real(std::string_view name, const Operand& x,
                                    Real (*function)(const Real&));
[[nodiscard]] Value<> for_each_real(std::string_view name, const Operand& a, const Operand& b,
                                    Real (*function)(const Real&, const Real&));
/// The second of two such operands, if it is known as the kernel is traced.
[[nodiscard]] std::optional<double> known_second(std::string_view name, const Operand& a,
                                                 const Operand& b);

/// The layout of a real's type.
struct Format {
  explicit Format(const Real& x) : dtype(x.dtype()) {}

  template <class T>
  [[nodiscard]] T pick(T for_f32, T for_f64) const {
    return dtype == DType::F32 ? for_f32 : for_f64;
  }
  template <std::size_t Short, std::size_t Long>
  [[nodiscard]] std::span<const double> operator[](const Table<Short, Long>& table) const {
    return pick<std::span<const double>>(table.f32, table.f64);
  }
  /// Of a literal or an integer.
  [[nodiscard]] Real real(const Operand& x) const { return cast(x, dtype); }
  [[nodiscard]] Value<> bits(const Operand& x) const { return bit_cast(real(x), whole); }
  /// 2^(biased - bias). Only the bits that fit into the exponent's field and the sign count.
  [[nodiscard]] Real power_of_two(const Value<>& biased) const {
    return bit_cast(biased << fraction_bits, dtype);
  }

  DType dtype;
  DType whole = pick(DType::I32, DType::I64);
  int fraction_bits = pick(23, 52);
  int bias = pick(127, 1023);
};

[[nodiscard]] inline Real clamped(const Real& x, double limit) {
  return minimum(maximum(x, -limit), limit);
}
[[nodiscard]] Real horner(const Real& x, std::span<const double> coefficients);
/// x + x^3 P(x^2)
[[nodiscard]] Real odd_series(const Real& x, std::span<const double> coefficients);

struct Nearest {
  Real whole;
  Value<> bits;  ///< The low ones are the whole number plus an offset.
};
/// The whole number nearest to `x * factor`, which is below a quarter of 2^digits.
[[nodiscard]] Nearest nearest(const Real& x, double factor, int offset);
/// x * 2^n, where the low bits of `twice_biased` are n + 2 * bias. It rounds once.
[[nodiscard]] Real scaled(const Real& x, const Value<>& twice_biased);
[[nodiscard]] bool has_quick_exp2(const Real& x);
/// 2^x up to |x| = 1/2, by the device's own instruction where it has a good one.
[[nodiscard]] Real exp2_near_zero(const Real& x);
/// e^x up to |x| = log(2), in the same way.
[[nodiscard]] Real exp_near_zero(const Real& x);

struct Decomposed {
  Real fraction;
  Value<> exponent;
};
/// A positive, finite x as fraction * 2^exponent, with a fraction from `low` to below twice that.
[[nodiscard]] Decomposed decompose(const Real& x, double low);

/// A sum that has about twice the digits of a real.
struct Pair {
  Real high, low;
};
/// Any product of two such halves is exact, but for the last bit of two low ones in f64.
[[nodiscard]] Pair halves(const Real& x);
/// `a` is 0, or at least as large as `b`.
[[nodiscard]] Pair exact_sum(const Real& a, const Real& b);
[[nodiscard]] Pair exact_product(const Real& a, const Real& b);
/// With a constant of two pieces.
[[nodiscard]] Pair product(const Pair& a, std::span<const double> b);

}  // namespace cubedock::lang::maths
