#include "lang/ir/range.hpp"

#include <algorithm>
#include <bit>
#include <initializer_list>

namespace cubedock::lang::ir {
namespace {

__extension__ using Wide = __int128;

std::int64_t wrapped(Wide value, Type type) {
  return type == Type::I64 ? static_cast<std::int64_t>(value) : static_cast<std::int32_t>(value);
}

/// The hull of exact results, or all of the type where one of several wraps.
Range hull(std::initializer_list<Wide> ends, Type type, int zeros = 0) {
  const auto [low, high] = std::minmax(ends);
  if (low == high) return Range::exactly(wrapped(low, type));
  Range range = Range::of(type);
  if (low >= range.low && high <= range.high) range = {wrapped(low, type), wrapped(high, type)};
  range.zeros = std::min(zeros, 64);
  return range;
}

/// The ends of a range that is read without a sign.
std::pair<Wide, Wide> unsigned_ends(const Range& range, Type type) {
  const Wide span = Wide{1} << (8 * size_of(type));
  if (range.low >= 0) return {range.low, range.high};
  if (range.high < 0) return {range.low + span, range.high + span};
  return {0, span - 1};
}

Range truth(bool always, bool never) {
  return always || never ? Range::exactly(always ? 1 : 0) : Range::of(Type::Bool);
}

Range range_of_bitwise(Op op, Type type, const Range& a, const Range& b) {
  if (a.is_point() && b.is_point()) {
    return Range::exactly(op == Op::And  ? a.low & b.low
                          : op == Op::Or ? a.low | b.low
                                         : a.low ^ b.low);
  }
  if (op == Op::And) {
    const int zeros = std::max(a.zeros, b.zeros);
    const std::int64_t most =
        std::min(a.low >= 0 ? a.high : INT64_MAX, b.low >= 0 ? b.high : INT64_MAX);
    if (a.low < 0 && b.low < 0) return {Range::of(type).low, Range::of(type).high, zeros};
    return hull({0, Wide{most} >> zeros << zeros}, type, zeros);
  }
  if (a.low < 0 || b.low < 0) return Range::of(type);
  const auto width = std::bit_width(static_cast<std::uint64_t>(a.high | b.high));
  return hull({op == Op::Or ? std::max(a.low, b.low) : 0, (Wide{1} << width) - 1}, type,
              std::min(a.zeros, b.zeros));
}

Range range_of_shift(Op op, Type type, const Range& x, const Range& count) {
  if (!count.is_within(0, 8 * size_of(type) - 1)) return Range::of(type);
  const auto [low, high] =
      op == Op::ShiftRightUnsigned ? unsigned_ends(x, type) : std::pair<Wide, Wide>{x.low, x.high};
  if (op != Op::ShiftLeft) {
    return hull({low >> count.low, low >> count.high, high >> count.low, high >> count.high}, type,
                std::max(x.zeros - static_cast<int>(count.high), 0));
  }
  return hull({low << count.low, low << count.high, high << count.low, high << count.high}, type,
              x.zeros + static_cast<int>(count.low));
}

Range range_of_pair(Op op, Type type, const Range& a, const Range& b) {
  const Wide al = a.low, ah = a.high, bl = b.low, bh = b.high;
  const auto [ual, uah] = unsigned_ends(a, type);
  const auto [ubl, ubh] = unsigned_ends(b, type);
  const int zeros = std::min(a.zeros, b.zeros);
  switch (op) {
    case Op::Add: return hull({al + bl, ah + bh}, type, zeros);
    case Op::Subtract: return hull({al - bh, ah - bl}, type, zeros);
    case Op::Multiply: return hull({al * bl, al * bh, ah * bl, ah * bh}, type, a.zeros + b.zeros);
    case Op::Divide:
      if (bl <= 0 && bh >= 0) return Range::of(type);
      return hull({al / bl, al / bh, ah / bl, ah / bh}, type);
    case Op::MultiplyHigh: return hull({ual * ubl >> 32, uah * ubh >> 32}, type);
    case Op::DivideUnsigned: return ubl == 0 ? Range::of(type) : hull({ual / ubh, uah / ubl}, type);
    case Op::Minimum: return hull({std::min(al, bl), std::min(ah, bh)}, type, zeros);
    case Op::Maximum: return hull({std::max(al, bl), std::max(ah, bh)}, type, zeros);
    case Op::And:
    case Op::Or:
    case Op::Xor: return range_of_bitwise(op, type, a, b);
    case Op::Equal: return truth(al == bh && ah == bl, ah < bl || bh < al);
    case Op::Less: return truth(ah < bl, al >= bh);
    case Op::LessUnsigned: return truth(uah < ubl, ual >= ubh);
    default: return range_of_shift(op, type, a, b);
  }
}

}  // namespace

Range Range::of(Type type) {
  if (type == Type::Bool) return {0, 1};
  return type == Type::I32 ? Range{INT32_MIN, INT32_MAX} : Range{};
}

Range Range::exactly(std::int64_t value) {
  return {value, value, std::countr_zero(static_cast<std::uint64_t>(value))};
}

Range intersect(const Range& a, const Range& b) {
  const Range both{std::max(a.low, b.low), std::min(a.high, b.high), std::max(a.zeros, b.zeros)};
  return both.low <= both.high ? both : a;
}

Range range_of(const Instruction& instruction, Type from, std::span<const Range> operands) {
  const Type type = instruction.type;
  if (is_float(type)) return {};
  if (instruction.op == Op::ToHalf && operands.size() == 1) return {0, 0xffff};
  if (is_float(from)) return Range::of(type);
  switch (instruction.op) {
    case Op::Constant: return Range::exactly(static_cast<std::int64_t>(instruction.bits));
    case Op::CountOnes:
    case Op::LeadingZeros: return {0, 32};
    case Op::Select:
      return {std::min(operands[1].low, operands[2].low),
              std::max(operands[1].high, operands[2].high),
              std::min(operands[1].zeros, operands[2].zeros)};
    case Op::Convert: return hull({operands[0].low, operands[0].high}, type, operands[0].zeros);
    case Op::ConvertUnsigned: {
      const auto [low, high] = unsigned_ends(operands[0], from);
      return hull({low, high}, type, operands[0].zeros);
    }
    case Op::Load:
      return instruction.size < 4 ? Range{0, (1 << 8 * instruction.size) - 1} : Range::of(type);
    case Op::Agreed: return operands[0];
    default:
      if (!is_pure(instruction.op) || operands.size() != 2) return Range::of(type);
      return range_of_pair(instruction.op, from, operands[0], operands[1]);
  }
}

}  // namespace cubedock::lang::ir
