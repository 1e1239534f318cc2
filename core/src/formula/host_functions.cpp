#include "formula/host_functions.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>

namespace cubedock::formula {
namespace {

double truth(bool holds) { return holds ? 1 : 0; }

double step_towards(double from, double towards, DType dtype) {
  if (from == towards || std::isnan(towards)) return towards;
  return visit_dtype(dtype, [&]<class T>(T) {
    double step = std::max(std::abs(from) * 0x1p-54, dtype == DType::F64 ? 0x1p-1074 : 0x1p-150);
    const auto moved = [&] {
      return static_cast<double>(element_cast<T>(from < towards ? from + step : from - step));
    };
    while (moved() == from && std::isfinite(step)) step *= 2;
    return moved();
  });
}

double shifted(double x, double count, DType dtype, bool is_left) {
  const bool is_out = count < 0 || count >= 8 * static_cast<double>(size_of(dtype));
  if (is_left) return is_out ? 0 : std::ldexp(x, static_cast<int>(count));
  return std::floor(std::ldexp(x, is_out ? -64 : -static_cast<int>(count)));
}

}  // namespace

double compute_on_host(Elementwise function, const std::array<double, 3>& operands, DType dtype) {
  using enum Elementwise;
  const auto [a, b, c] = operands;
  const auto i = element_cast<std::int64_t>(a), j = element_cast<std::int64_t>(b);
  const bool is_whole = !is_float(dtype);
  const auto or_nan = [&](double x) {
    return std::isnan(operands[0] + 0 * std::atan(operands[1])) ? NAN : x;
  };
  switch (function) {
    case Abs: return std::abs(a);
    case Acos: return std::acos(a);
    case Acosh: return std::acosh(a);
    case Asin: return std::asin(a);
    case Asinh: return std::asinh(a);
    case Atan: return std::atan(a);
    case Atanh: return std::atanh(a);
    case BitwiseInvert: return dtype == DType::Bool ? 1 - a : -1 - a;
    case Ceil: return std::ceil(a);
    case Cos: return std::cos(a);
    case Cosh: return std::cosh(a);
    case Erf: return std::erf(a);
    case Exp: return std::exp(a);
    case Exp2: return std::exp2(a);
    case Expm1: return std::expm1(a);
    case Floor: return std::floor(a);
    case Gelu: return a / 2 * std::erfc(-a / std::numbers::sqrt2);
    case GeluTanh:
      return a / (1 + std::exp(-std::sqrt(8 / std::numbers::pi) * (a + 0.044715 * a * a * a)));
    case IsFinite: return truth(std::isfinite(a));
    case IsInf: return truth(std::isinf(a));
    case IsNan: return truth(std::isnan(a));
    case Log: return std::log(a);
    case Log10: return std::log10(a);
    case Log1p: return std::log1p(a);
    case Log2: return std::log2(a);
    case LogicalNot: return 1 - a;
    case Negative: return -a;
    case Positive: return a;
    case Reciprocal: return 1 / a;
    case Relu: return a < 0 ? 0 : a;
    case Round: return std::nearbyint(a);
    case Rsqrt: return 1 / std::sqrt(a);
    case Sigmoid: return 1 / (1 + std::exp(-a));
    case Sign: return or_nan(truth(a > 0) - truth(a < 0));
    case SignBit: return truth(std::signbit(a));
    case Silu: return a / (1 + std::exp(-a));
    case Sin: return std::sin(a);
    case Sinh: return std::sinh(a);
    case Sqrt: return std::sqrt(a);
    case Square: return a * a;
    case Tan: return std::tan(a);
    case Tanh: return std::tanh(a);
    case Trunc: return std::trunc(a);
    case Add: return a + b;
    case Atan2: return std::atan2(a, b);
    case BitwiseAnd:
    case LogicalAnd: return static_cast<double>(i & j);
    case BitwiseLeftShift: return shifted(a, b, dtype, true);
    case BitwiseOr:
    case LogicalOr: return static_cast<double>(i | j);
    case BitwiseRightShift: return shifted(a, b, dtype, false);
    case BitwiseXor:
    case LogicalXor: return static_cast<double>(i ^ j);
    case CopySign: return std::copysign(a, b);
    case Divide: return a / b;
    case Equal: return truth(a == b);
    case FloorDivide: return is_whole && b == 0 ? 0 : std::floor(a / b);
    case Greater: return truth(a > b);
    case GreaterEqual: return truth(a >= b);
    case Hypot: return std::hypot(a, b);
    case Less: return truth(a < b);
    case LessEqual: return truth(a <= b);
    case LogAddExp: return std::log(std::exp(a) + std::exp(b));
    case Maximum: return or_nan(std::max(a, b));
    case Minimum: return or_nan(std::min(a, b));
    case Multiply: return a * b;
    case NextAfter: return step_towards(a, b, dtype);
    case NotEqual: return truth(a != b);
    case Pow: return is_whole && b < 0 && std::abs(a) != 1 ? 0 : std::pow(a, b);
    case Remainder: return is_whole && b == 0 ? 0 : std::fma(-std::floor(a / b), b, a);
    case Subtract: return a - b;
    case Clip: return std::isnan(c) ? c : or_nan(std::min(std::max(a, b), c));
    case Where: break;
  }
  return a != 0 ? b : c;
}

}  // namespace cubedock::formula
