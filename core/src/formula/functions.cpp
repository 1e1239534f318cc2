#include "formula/functions.hpp"

#include "formula/typing.hpp"
#include "lang/maths/activations.hpp"

#include <cubedock/lang/control.hpp>
#include <cubedock/lang/maths.hpp>

#include <algorithm>
#include <limits>
#include <vector>

namespace cubedock::formula {
namespace {

using lang::Value;
using lang::maths::Accuracy;

Value<> sign_bit(const Value<>& x) {
  return bit_cast(x, x.dtype() == DType::F64 ? DType::I64 : DType::I32) < 0;
}

Value<> sign_of(const Value<>& x) {
  const Value<> one = lang::cast(1, x.dtype());
  return select(x > 0, one, select(x < 0, -one, select(x == 0, 0, x)));
}

/// A negative exponent gives the whole part of the true power.
Value<> whole_power(const Value<>& base, const Value<>& exponent) {
  const Value<> zero = (base ^ base) | (exponent ^ exponent), one = zero + 1;
  lang::Variable<> power{one}, square{base + zero};
  lang::Variable<> rest{select(exponent < 0, exponent & 1, exponent) + zero};
  lang::loop_while([&] { return vector_sum(lang::cast<int>(rest != 0)) != 0; },
                   [&] {
                     power = select((rest & 1) != 0, power * square, power);
                     square *= square;
                     rest >>= 1;
                   });
  return select(exponent < 0 && abs(base) != 1, zero, power);
}

Value<> log_add_exp(const Value<>& a, const Value<>& b) {
  // Two equal infinities have no difference.
  return maximum(a, b) + log1p(exp(select(a == b, 0, -abs(a - b))));
}

Value<> next_after(const Value<>& from, const Value<>& towards, DType dtype) {
  const DType whole = dtype == DType::F64 ? DType::I64 : DType::I32;
  // A narrow float lies in the high bits of an f32, or else is stepped through by its own size.
  if (dtype == DType::F16 || dtype == DType::E4M3) {
    const bool is_half = dtype == DType::F16;
    const Value<> size = abs(from), grows = from == 0 || (from < towards) == (from > 0);
    const Value<> bits = bit_cast(minimum(size, is_half ? 65536 : 448), whole);
    const Value<> octave = lang::bit_cast<float>(select(grows, bits, bits - 1) & 0x7f800000);
    const Value<> step = maximum(octave, is_half ? 0x1p-14 : 0x1p-6) * (is_half ? 0x1p-10 : 0x1p-3);
    const Value<> next = lang::bit_cast<float>(bits) + select(grows, step, -step);
    return select(from == towards || isnan(from + 0 * sign_of(towards)),
                  select(isnan(from), from, towards),
                  copysign(next, select(from == 0, towards, from)));
  }
  const int step = dtype == DType::BF16 ? 0x10000 : 1;
  const std::int64_t size_bits = dtype == DType::F64 ? INT64_MAX : INT32_MAX;
  // As integers, since a device may take subnormal floats for zero.
  const auto order = [&](const Value<>& x) {
    const Value<> bits = bit_cast(x, whole);
    return select(bits < 0, -(bits & size_bits), bits);
  };
  const Value<> here = order(from), there = order(towards);
  const Value<> next = select(here < there, here + step, here - step);
  const Value<> moved =
      bit_cast(select(next < 0 || here < 0, abs(next) | ~size_bits, next), from.dtype());
  return select(isnan(from), from, select(isnan(towards) || here == there, towards, moved));
}

Value<> logistic(const Value<>& x, Accuracy accuracy) {
  const Value<> decay = exp(-abs(x), accuracy);
  return select(x < 0, decay, 1) * reciprocal(1 + decay, accuracy);
}

Value<> of_one(Elementwise function, const Value<>& x, Accuracy accuracy) {
  using enum Elementwise;
  const bool is_real = is_float(x.dtype());
  switch (function) {
    case Abs: return abs(x);
    case Acos: return acos(x);
    case Acosh: return acosh(x);
    case Asin: return asin(x);
    case Asinh: return asinh(x);
    case Atan: return atan(x);
    case Atanh: return atanh(x);
    case BitwiseInvert: return x.dtype() == DType::Bool ? !x : ~x;
    case Ceil: return is_real ? ceil(x) : x;
    case Cos: return cos(x);
    case Cosh: return cosh(x);
    case Erf: return erf(x);
    case Exp: return exp(x, accuracy);
    case Exp2: return exp2(x);
    case Expm1: return expm1(x);
    case Floor: return is_real ? floor(x) : x;
    case Gelu: return activate(Activation::Gelu, x, accuracy);
    case GeluTanh: return activate(Activation::GeluTanh, x, accuracy);
    case IsFinite: return isfinite(x);
    case IsInf: return isinf(x);
    case IsNan: return isnan(x);
    case Log: return log(x);
    case Log10: return log10(x);
    case Log1p: return log1p(x);
    case Log2: return log2(x);
    case LogicalNot: return !x;
    case Negative: return -x;
    case Reciprocal: return 1 / x;
    case Relu: return activate(Activation::Relu, x, accuracy);
    case Round: return is_real ? round(x) : x;
    case Rsqrt: return rsqrt(x);
    case Sigmoid: return logistic(x, accuracy);
    case Sign: return sign_of(x);
    case SignBit: return sign_bit(x);
    case Silu: return activate(Activation::Silu, x, accuracy);
    case Sin: return sin(x);
    case Sinh: return sinh(x);
    case Sqrt: return sqrt(x);
    case Square: return x * x;
    case Tan: return tan(x);
    case Tanh: return tanh(x);
    case Trunc: return is_real ? trunc(x) : x;
    default: return x;
  }
}

Value<> of_two(Elementwise function, const Value<>& a, const Value<>& b, DType dtype) {
  using enum Elementwise;
  switch (function) {
    case Add: return a + b;
    case Atan2: return atan2(a, b);
    case BitwiseAnd:
    case LogicalAnd: return a & b;
    case BitwiseLeftShift: return a << b;
    case BitwiseOr:
    case LogicalOr: return a | b;
    case BitwiseRightShift: return a >> b;
    case BitwiseXor:
    case LogicalXor: return a ^ b;
    case CopySign: return copysign(a, b);
    case Divide: return a / b;
    case Equal: return a == b;
    case FloorDivide: return floor_divide(a, b);
    case Greater: return a > b;
    case GreaterEqual: return a >= b;
    case Hypot: return hypot(a, b);
    case Less: return a < b;
    case LessEqual: return a <= b;
    case LogAddExp: return log_add_exp(a, b);
    case Maximum: return maximum(a, b);
    case Minimum: return minimum(a, b);
    case Multiply: return a * b;
    case NextAfter: return next_after(a, b, dtype);
    case NotEqual: return a != b;
    case Pow: return is_float(dtype) ? pow(a, b) : whole_power(a, b);
    case Remainder: return remainder(a, b);
    default: return a - b;
  }
}

/// Whether it works on bools as they are. The others take them as 0 and 1.
bool takes_truths(Elementwise function) {
  using enum Elementwise;
  constexpr std::array listed{BitwiseAnd, BitwiseInvert, BitwiseOr,  BitwiseXor, LogicalAnd,
                              LogicalNot, LogicalOr,     LogicalXor, Positive,   Where};
  return std::ranges::count(listed, function) != 0;
}

}  // namespace

Value<> compute(Elementwise function, std::span<const Value<>> operands, DType dtype) {
  if (dtype == DType::Bool && !takes_truths(function)) {
    std::vector<Value<>> bytes;
    for (const Value<>& operand : operands) bytes.push_back(cast(operand, DType::U8));
    return cast(compute(function, bytes, DType::U8), DType::Bool);
  }
  if (function == Elementwise::Where) return select(operands[0], operands[1], operands[2]);
  if (function == Elementwise::Clip) return minimum(maximum(operands[0], operands[1]), operands[2]);
  return operands.size() == 1 ? of_one(function, operands[0], lang::maths::accuracy_for(dtype))
                              : of_two(function, operands[0], operands[1], dtype);
}

double cost_of(Elementwise function, DType dtype, bool has_quick_maths) {
  using enum Elementwise;
  const bool is_long = function == Pow || function == Remainder || function == FloorDivide;
  return (is_long                 ? 100
          : takes_reals(function) ? (has_quick_maths && size_of(dtype) < 4 ? 7 : 20)
                                  : 1) *
         (size_of(dtype) == 8 ? 3 : 1);
}

}  // namespace cubedock::formula
