// Division of integers, for which x86 has no vector instruction, and a scalar one that traps.
#include "lang/x86/selector.hpp"

#include <bit>

namespace cubedock::lang::x86 {

Value Selector::divide(Op op, const Value& a, const Value& b) {
  const bool is_signed = op == Op::Divide;
  if (const auto by = known(b); by && a.type == Type::I32 && *by > 1 && *by <= INT32_MAX) {
    const auto divisor = static_cast<std::uint32_t>(*by);
    if (!is_signed) return divide_by_constant(a, divisor);
    const Value sign = with(Op::ShiftRight, a, 31);
    const auto flip = [&](const Value& x) {
      return apply(Op::Subtract, apply(Op::Xor, x, sign), sign);
    };
    return flip(divide_by_constant(flip(a), divisor));
  }

  if (is_uniform(a) && is_uniform(b)) {
    const Value zero = constant(a.type, 0), one = constant(a.type, 1);
    if (!is_signed)
      return scalar(Opcode::DivideUnsigned, a, choose(Relation::Equal, b, zero, one, b));
    const Value next = apply(Op::Add, b, one);
    const Value safe = choose(Relation::Below, next, constant(a.type, 2), one, b);
    return choose(Relation::Equal, next, zero, apply(Op::Subtract, zero, a),
                  scalar(Opcode::Divide, a, safe));
  }
  if (a.type == Type::I64) {
    return for_each_lane({}, {a, b}, a.type,
                         [&](std::span<const Value> own) { return divide(op, own[0], own[1]); });
  }

  // A quotient of 32-bit integers that is not whole is too far from one to be rounded to it.
  const Op widening = is_signed ? Op::Convert : Op::ConvertUnsigned;
  const Value quotient =
      apply(Op::Divide, convert(widening, Type::F64, a), convert(widening, Type::F64, b));
  if (is_signed) return convert(Op::Convert, Type::I32, quotient);
  const Value shifted =
      with(Op::Add, apply(Op::Floor, quotient), std::bit_cast<std::uint64_t>(0x1p52));
  return {Type::I32, low_words(shifted)};
}

Value Selector::multiply_high(const Value& a, const Value& b) {
  if (is_uniform(a) && is_uniform(b)) {
    const Value product = scalar(Opcode::Multiply, a.as(Type::I64), b.as(Type::I64));
    return with(Op::ShiftRightUnsigned, product, 32).as(Type::I32);
  }
  const auto down = [&](Reg x) { return vector(Opcode::vpsrlq, x, 0, 32); };
  const Reg x = spread(a).low, y = spread(b).low;
  const Reg even = down(vector(Opcode::vpmuludq, x, y));
  const Reg odd = vector(Opcode::vpmuludq, down(x), is_uniform(b) ? y : down(y));
  return select(table(Type::Bool, [](std::uint32_t lane) { return lane % 2; }), {Type::I32, odd},
                {Type::I32, even});
}

/// By Granlund and Montgomery's multiplication with a reciprocal of 33 bits.
Value Selector::divide_by_constant(const Value& a, std::uint32_t divisor) {
  const auto width = static_cast<int>(std::bit_width(divisor - 1));
  if (std::has_single_bit(divisor)) return with(Op::ShiftRightUnsigned, a, width);
  const std::uint64_t factor = (((std::uint64_t{1} << width) - divisor) << 32) / divisor + 1;
  const Value high = multiply_high(a, constant(Type::I32, factor));
  const Value half = with(Op::ShiftRightUnsigned, apply(Op::Subtract, a, high), 1);
  return with(Op::ShiftRightUnsigned, apply(Op::Add, high, half), width - 1);
}

}  // namespace cubedock::lang::x86
