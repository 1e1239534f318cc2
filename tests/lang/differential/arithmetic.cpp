#include "differential/arithmetic.hpp"

#include <cmath>
#include <cstring>
#include <stdexcept>

namespace cubedock::test::differential {
namespace {

template <class T>
Word word_from(T element) {
  if constexpr (std::is_integral_v<T>) {
    return element;
  } else {
    return word_of(static_cast<double>(element));
  }
}

template <class T>
bool compare(Op op, T a, T b) {
  switch (op) {
    case Op::Equal: return a == b;
    case Op::NotEqual: return a != b;
    case Op::Less: return a < b;
    case Op::LessEqual: return a <= b;
    case Op::Greater: return a > b;
    default: return a >= b;
  }
}

double compute_real(Op op, double a, double b) {
  switch (op) {
    case Op::Negate: return -a;
    case Op::Abs: return std::abs(a);
    case Op::Sqrt: return std::sqrt(a);
    case Op::Floor: return std::floor(a);
    case Op::Ceil: return std::ceil(a);
    case Op::Trunc: return std::trunc(a);
    case Op::Round: return std::nearbyint(a);
    case Op::Add: return a + b;
    case Op::Subtract: return a - b;
    case Op::Multiply: return a * b;
    case Op::Divide: return a / b;
    case Op::Modulo: return std::fmod(a, b);
    case Op::Remainder: {
      const double rest = std::fmod(a, b);
      if (rest == 0) return std::copysign(0.0, b);
      return (rest < 0) == (b < 0) ? rest : rest + b;
    }
    case Op::Minimum: return a < b || std::isnan(a) ? a : b;
    case Op::Maximum: return a > b || std::isnan(a) ? a : b;
    case Op::CopySign: return std::copysign(a, b);
    default: throw std::logic_error{"no such operation of floats"};
  }
}

/// Its result is yet to be wrapped.
std::uint64_t compute_whole(Op op, DType dtype, Word a, Word b) {
  const std::uint64_t x = a, y = b, width = 8 * size_of(dtype);
  const auto quotient = [&]() -> std::uint64_t { return b == 0 ? 0 : b == -1 ? 0 - x : a / b; };
  const auto rest = [&] { return b == 0 || b == -1 ? 0 : a % b; };
  const auto was_rounded_up = [&] { return rest() != 0 && (rest() < 0) != (b < 0); };
  switch (op) {
    case Op::Negate: return 0 - x;
    case Op::Invert: return dtype == DType::Bool ? x ^ 1 : ~x;
    case Op::Not: return x ^ 1;
    case Op::Abs: return a < 0 ? 0 - x : x;
    case Op::CountOnes: return std::popcount(encode(dtype, a));
    case Op::LeadingZeros: return width - std::bit_width(encode(dtype, a));
    case Op::Add: return x + y;
    case Op::Subtract: return x - y;
    case Op::Multiply: return x * y;
    case Op::Divide: return quotient();
    case Op::Modulo: return rest();
    case Op::FloorDivide: return quotient() - (was_rounded_up() ? 1 : 0);
    case Op::Remainder: return rest() + (was_rounded_up() ? b : 0);
    case Op::Minimum: return std::min(a, b);
    case Op::Maximum: return std::max(a, b);
    case Op::And:
    case Op::Both: return x & y;
    case Op::Or:
    case Op::Either: return x | y;
    case Op::Xor: return x ^ y;
    case Op::ShiftLeft: return y < width ? x << y : 0;
    case Op::ShiftRight: return a >> std::min<std::uint64_t>(y, 63);
    default: throw std::logic_error{"no such operation of integers"};
  }
}

Word packed_dot(const Expression& expression, const std::array<Word, 3>& operands) {
  Word sum = operands[2];
  for (int shift = 0; shift < 32; shift += 8) {
    const auto byte = [&](std::size_t side) {
      const bool is_signed = expression.operands[side].dtype == DType::I32;
      return wrap(is_signed ? DType::I8 : DType::U8, operands.at(side) >> shift);
    };
    sum += byte(0) * byte(1);
  }
  return wrap(DType::I32, sum);
}

}  // namespace

bool Traits::may_flush(DType dtype, Word word) const {
  const double size = std::abs(real_of(word));
  if (dtype == DType::F64) return !keeps_f64_subnormals && size > 0 && size < 0x1p-1022;
  const bool is_like_f32 = dtype == DType::F32 || dtype == DType::BF16;
  return is_like_f32 && !keeps_f32_subnormals && size > 0 && size < 0x1p-126;
}

Word wrap(DType dtype, std::uint64_t value) {
  switch (dtype) {
    case DType::Bool: return value != 0 ? 1 : 0;
    case DType::I8: return static_cast<std::int8_t>(value);
    case DType::U8: return static_cast<std::uint8_t>(value);
    case DType::I32: return static_cast<std::int32_t>(value);
    case DType::U32: return static_cast<std::uint32_t>(value);
    default: return static_cast<Word>(value);
  }
}

Word convert(DType from, DType to, Word word) {
  if (!is_float(from) && !is_float(to)) return wrap(to, word);
  return visit_dtype(to, [&]<class T>(T) {
    return word_from(is_float(from) ? element_cast<T>(real_of(word)) : element_cast<T>(word));
  });
}

std::uint64_t encode(DType dtype, Word word) {
  return visit_dtype(dtype, [&]<class T>(T element) {
    element = std::is_integral_v<T> ? static_cast<T>(word) : static_cast<T>(real_of(word));
    std::uint64_t bits = 0;
    std::memcpy(&bits, &element, sizeof element);
    return bits;
  });
}

Word decode(DType dtype, std::uint64_t bits) {
  if (!is_float(dtype)) return wrap(dtype, dtype == DType::Bool ? bits & 0xff : bits);
  return visit_dtype(dtype, [&](auto element) {
    std::memcpy(&element, &bits, sizeof element);
    return word_from(element);
  });
}

bool is_same(DType dtype, Word a, Word b) {
  return a == b || (is_float(dtype) && std::isnan(real_of(a)) && std::isnan(real_of(b)));
}

Word compute(Op op, DType dtype, Word a, Word b) {
  if (op >= Op::Equal) {
    return is_float(dtype) ? compare(op, real_of(a), real_of(b)) : compare(op, a, b);
  }
  if (!is_float(dtype)) return wrap(dtype, compute_whole(op, dtype, a, b));
  // A double has enough digits that rounding twice gives what f32 would. Narrower floats are f32
  // until the last.
  const Word exact = word_of(compute_real(op, real_of(a), real_of(b)));
  return dtype == DType::F64 ? exact
                             : convert(DType::F32, dtype, convert(DType::F64, DType::F32, exact));
}

Word compute(const Expression& expression, const std::array<Word, 3>& operands) {
  const auto [a, b, c] = operands;
  const DType from = expression.operands[0].dtype, to = expression.dtype;
  switch (expression.op) {
    case Op::Cast: return convert(from, to, a);
    case Op::BitCast:
      return is_float(from) && std::isnan(real_of(a)) ? 0 : decode(to, encode(from, a));
    case Op::IsNan: return std::isnan(real_of(a));
    case Op::IsInf: return std::isinf(real_of(a));
    case Op::IsFinite: return std::isfinite(real_of(a));
    case Op::Select: return a != 0 ? b : c;
    case Op::Fma: return compute(Op::Add, to, word_of(real_of(a) * real_of(b)), c);
    case Op::PackedDot: return packed_dot(expression, operands);
    default: return compute(expression.op, from, a, b);
  }
}

}  // namespace cubedock::test::differential
