#include "lang/maths/reals.hpp"

#include "lang/trace/operands.hpp"

#include <cmath>
#include <numbers>

namespace cubedock::lang {
namespace maths {
namespace {

using detail::Access;

Real real_at(const Typed& operand, std::size_t index) {
  const Value<> element = value_of(operand.dtype, operand[index]);
  return is_narrow_float(operand.dtype) ? cast(element, DType::F32) : element;
}

/// Compares the magnitude with infinity.
Value<> classify(std::string_view name, const Operand& x, Op comparison) {
  const auto compute = [comparison](ir::Builder& code, DType, const Ids& v) {
    const Id size = code.apply(Op::Absolute, v[0]);
    return code.apply(comparison, size, code.real(code.type_of(size), infinity));
  };
  return lift(name, Takes::Floats, {x}, compute, DType::Bool);
}

}  // namespace

Value<> for_each_real(std::string_view name, const Operand& x, Real (*function)(const Real&)) {
  const std::vector<Typed> typed = resolve(name, Takes::Floats, {x});
  return for_each_element(typed[0].dtype, typed, [&](std::size_t i) {
    return resolve(function(real_at(typed[0], i)), typed[0].dtype)[0];
  });
}

Value<> for_each_real(std::string_view name, const Operand& a, const Operand& b,
                      Real (*function)(const Real&, const Real&)) {
  const std::vector<Typed> typed = resolve(name, Takes::Floats, {a, b});
  return for_each_element(typed[0].dtype, typed, [&](std::size_t i) {
    const Real first = real_at(typed[0], i), second = real_at(typed[1], i);
    return resolve(function(first, second), typed[0].dtype)[0];
  });
}

Real horner(const Real& x, std::span<const double> coefficients) {
  Real total = Format{x}.real(coefficients.back());
  for (std::size_t i = coefficients.size() - 1; i-- > 0;) total = fma(total, x, coefficients[i]);
  return total;
}

Real odd_series(const Real& x, std::span<const double> coefficients) {
  const Real square = x * x;
  return fma(x, square * horner(square, coefficients), x);
}

Nearest nearest(const Real& x, double factor, int offset) {
  // Around this number, floats are one apart.
  const Format format{x};
  const double shift = std::ldexp(1.5, format.fraction_bits) + offset;
  const Real shifted = factor == 1 ? x + shift : fma(x, factor, shift);
  return {shifted - shift, format.bits(shifted)};
}

Real scaled(const Real& x, const Value<>& twice_biased) {
  const Format format{x};
  const Value<> half = twice_biased >> 1;
  return x * format.power_of_two(half) * format.power_of_two(twice_biased - half);
}

bool has_quick_exp2(const Real& x) {
  return x.dtype() == DType::F32 && Trace::current().target.has(kernel_quick_exp2);
}

Real exp2_near_zero(const Real& x) {
  return has_quick_exp2(x) ? quick_exp2(x) : fma(x, horner(x, Format{x}[exp2_series]), 1);
}

Real exp_near_zero(const Real& x) {
  if (has_quick_exp2(x)) return quick_exp2(x * std::numbers::log2e);
  return fma(x, horner(x, Format{x}[exp_series]), 1);
}

Decomposed decompose(const Real& x, double low) {
  const Format format{x};
  const int lift = format.fraction_bits + 1;
  const Value<> is_subnormal = x < std::ldexp(1, 1 - format.bias);
  const Value<> bits = format.bits(select(is_subnormal, x * std::ldexp(1, lift), x));
  const Value<> exponent = (bits - format.bits(low)) >> format.fraction_bits;
  return {bit_cast(bits - (exponent << format.fraction_bits), format.dtype),
          select(is_subnormal, exponent - lift, exponent)};
}

Pair halves(const Real& x) {
  const Format format{x};
  const Real high = bit_cast(format.bits(x) & -(1 << format.pick(12, 27)), format.dtype);
  return {high, x - high};
}

Pair exact_sum(const Real& a, const Real& b) {
  const Real high = a + b;
  return {high, (a - high) + b};
}

Pair exact_product(const Real& a, const Real& b) {
  const Pair x = halves(a), y = halves(b);
  const Real high = a * b;
  const Real most = fma(x.high, y.low, fma(x.high, y.high, -high));
  return {high, fma(x.low, y.low, fma(x.low, y.high, most))};
}

Pair product(const Pair& a, std::span<const double> b) {
  const Pair main = exact_product(a.high, Format{a.high}.real(b[0]));
  return {main.high, fma(a.low, b[0], fma(a.high, b[1], main.low))};
}

std::optional<double> known_second(std::string_view name, const Operand& a, const Operand& b) {
  const auto number = Access::value(resolve(name, Takes::Floats, {a, b})[1]).constant();
  return number ? std::optional{std::get<double>(*number)} : std::nullopt;
}

}  // namespace maths

Value<> copysign(const Operand& magnitude, const Operand& sign) {
  const std::vector<Typed> typed = resolve("copysign", Takes::Floats, {magnitude, sign});
  ir::Builder& code = Trace::current().code;
  const DType dtype = typed[0].dtype;
  const auto top = static_cast<std::int64_t>(std::uint64_t{1} << (8 * size_of(dtype) - 1));
  return for_each_element(dtype, typed, [&](std::size_t i) {
    const Id low = code.with(Op::And, to_bits(code, typed[0][i], dtype), ~top);
    const Id high = code.with(Op::And, to_bits(code, typed[1][i], dtype), top);
    return from_bits(code, code.apply(Op::Or, low, high), dtype);
  });
}

Value<> isnan(const Operand& x) { return !maths::classify("isnan", x, Op::LessEqual); }
Value<> isinf(const Operand& x) { return maths::classify("isinf", x, Op::Equal); }
Value<> isfinite(const Operand& x) { return maths::classify("isfinite", x, Op::Less); }

}  // namespace cubedock::lang
