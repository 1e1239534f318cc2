// Quotients and remainders, rounded as C++ does and as Python does.
#include "lang/trace/operands.hpp"

#include <cubedock/lang/maths.hpp>

namespace cubedock::lang {

using detail::Access;
using ir::Builder;

namespace {

Id divide(Builder& code, DType dtype, Id a, Id b) {
  if (is_float(dtype)) return code.apply(Op::Divide, a, b);
  const bool is_unsigned = dtype == DType::U32;
  Id quotient = code.apply(is_unsigned ? Op::DivideUnsigned : Op::Divide, a, b);
  if (!is_unsigned) quotient = code.select(code.with(Op::Equal, b, -1), code.negate(a), quotient);
  quotient = code.select(code.with(Op::Equal, b, 0), code.integer(type_of(dtype), 0), quotient);
  const ir::Range dividend = code.range(a);
  if (dividend.low >= 0 && code.range(b).low >= 0) code.refine(quotient, {0, dividend.high});
  return quotient;
}

/// It has the sign of `a`.
Id modulo(Builder& code, DType dtype, Id a, Id b) {
  const ir::Range dividend = code.range(a), divisor = code.range(b);
  const bool is_natural = dividend.low >= 0 || dtype == DType::U32;
  if (is_natural && divisor.is_point() && divisor.low > 0 &&
      (divisor.low & (divisor.low - 1)) == 0) {
    return code.with(Op::And, a, divisor.low - 1);
  }
  const Id rest =
      code.apply(Op::Subtract, a, code.apply(Op::Multiply, divide(code, dtype, a, b), b));
  const Id result = code.select(code.with(Op::Equal, b, 0), b, rest);
  if (divisor.low < 0 || divisor.high == 0) return result;
  return code.refine(result, {is_natural ? 0 : 1 - divisor.high, divisor.high - 1});
}

/// Whether a quotient that was rounded towards zero was rounded up.
Id was_rounded_up(Builder& code, DType dtype, Id a, Id b) {
  if (dtype == DType::U32) return code.truth(false);
  const Id rest = modulo(code, dtype, a, b);
  return code.apply(Op::And, code.invert(code.with(Op::Equal, rest, 0)),
                    code.with(Op::Less, code.apply(Op::Xor, rest, b), 0));
}

/// The operands as values of their common type.
std::pair<Value<>, Value<>> common(std::string_view name, const Operand& a, const Operand& b) {
  const std::vector<Typed> both = resolve(name, Takes::Numbers, {a, b});
  return {Access::value(both[0]), Access::value(both[1])};
}

}  // namespace

Value<> operator/(const Operand& a, const Operand& b) {
  return lift("/", Takes::Numbers, {a, b}, [](Builder& code, DType dtype, const Ids& x) {
    return divide(code, dtype, x[0], x[1]);
  });
}

Value<> operator%(const Operand& a, const Operand& b) {
  const auto [x, y] = common("%", a, b);
  if (is_float(x.dtype())) return fmod(x, y);
  return lift("%", Takes::Numbers, {x, y}, [](Builder& code, DType dtype, const Ids& v) {
    return modulo(code, dtype, v[0], v[1]);
  });
}

Value<> remainder(const Operand& a, const Operand& b) {
  const auto [x, y] = common("%", a, b);
  if (is_float(x.dtype())) {
    const Value<> rest = fmod(x, y);
    return select(rest == 0, select(y < 0, -abs(rest), abs(rest)),
                  select((rest < 0) != (y < 0), rest + y, rest));
  }
  return lift("%", Takes::Numbers, {x, y}, [](Builder& code, DType dtype, const Ids& v) {
    const Id rest = modulo(code, dtype, v[0], v[1]);
    const Id result =
        code.select(was_rounded_up(code, dtype, v[0], v[1]), code.apply(Op::Add, rest, v[1]), rest);
    const ir::Range divisor = code.range(v[1]);
    return divisor.low > 0 ? code.refine(result, {0, divisor.high - 1}) : result;
  });
}

Value<> floor_divide(const Operand& a, const Operand& b) {
  const auto [x, y] = common("//", a, b);
  if (is_narrow_float(x.dtype()))
    return cast(floor_divide(cast<float>(x), cast<float>(y)), x.dtype());
  if (is_float(x.dtype())) {
    // The rounded quotient may be a whole number that the true one falls short of.
    const Value<> rest = fmod(x, y);
    const Value<> whole = round((x - rest) / y);
    const Value<> below = select(rest != 0 && (rest < 0) != (y < 0), whole - 1, whole);
    return select(y == 0, x / y, select(below == 0, 0 * (x / y), below));
  }
  return lift("//", Takes::Numbers, {x, y}, [](Builder& code, DType dtype, const Ids& v) {
    const Id quotient = divide(code, dtype, v[0], v[1]);
    return code.select(was_rounded_up(code, dtype, v[0], v[1]),
                       code.with(Op::Subtract, quotient, 1), quotient);
  });
}

}  // namespace cubedock::lang
