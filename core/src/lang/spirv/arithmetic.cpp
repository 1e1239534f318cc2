// SPIR-V for integers and truths, and for conversions from them.
#include "lang/reciprocal.hpp"
#include "lang/spirv/writer.hpp"

namespace cubedock::lang::spirv {

using ir::Op;
using ir::Type;

namespace {

/// The upper half of the product of two I64 with no sign.
Result high_product(Writer& out, Result x, std::uint64_t factor) {
  const auto low = [&](Result v) {
    return out.apply(Opcode::BitwiseAnd, v, out.literal(Type::I64, UINT32_MAX));
  };
  const auto high = [&](Result v) { return out.apply(Opcode::ShiftRightLogical, v, out.word(32)); };
  const auto times = [&](Result v, std::uint64_t by) {
    return out.apply(Opcode::IMul, v, out.literal(Type::I64, by));
  };
  const auto plus = [&](Result a, Result b) { return out.apply(Opcode::IAdd, a, b); };
  const std::uint64_t bottom = factor & UINT32_MAX, top = factor >> 32;
  const Result first = plus(times(high(x), bottom), high(times(low(x), bottom)));
  const Result second = plus(times(low(x), top), low(first));
  return plus(plus(times(high(x), top), high(first)), high(second));
}

/// Drivers call a slow routine for any quotient of 64 bits.
Result divide_by_constant(Writer& out, Result x, std::uint64_t divisor, bool is_signed) {
  const auto minus = [&](Result a, Result b) { return out.apply(Opcode::ISub, a, b); };
  const Result zero = out.literal(Type::I64, 0);
  const Result is_negative = out.test(Opcode::SLessThan, x, zero);
  const auto with_sign = [&](Result v) {
    return is_signed ? out.select(is_negative, minus(zero, v), v) : v;
  };
  const bool flips = is_signed && static_cast<std::int64_t>(divisor) < 0;
  const auto [shift, factor] = Reciprocal{flips ? 0 - divisor : divisor, 64};
  const Result size = with_sign(x), high = high_product(out, size, factor);
  const Result half = out.apply(Opcode::ShiftRightLogical, minus(size, high), out.word(1));
  const Result quotient =
      with_sign(out.apply(Opcode::ShiftRightLogical, out.apply(Opcode::IAdd, half, high),
                          out.word(static_cast<Word>(shift))));
  return flips ? minus(zero, quotient) : quotient;
}

/// SPIR-V leaves the behaviour open, and not only the value, for a divisor of 0 or an overflow.
Result divide_integers(Writer& out, const ir::Instruction& division) {
  const Type type = division.type;
  const bool is_signed = division.op == Op::Divide;
  const Result a = out[division.operands[0]];
  Result b = out[division.operands[1]];
  const ir::Instruction& divisor = out.program.code[division.operands[1]];
  if (type == Type::I64 && divisor.op == Op::Constant && divisor.bits > 1 &&
      divisor.bits != UINT64_MAX) {
    return divide_by_constant(out, a, divisor.bits, is_signed);
  }
  if (divisor.op != Op::Constant || divisor.bits == 0 || divisor.bits == UINT64_MAX) {
    const auto equals = [&](Result x, std::uint64_t bits) {
      return out.test(Opcode::IEqual, x, out.literal(type, bits));
    };
    Result is_undefined = equals(b, 0);
    if (is_signed) {
      const Result is_least = equals(a, std::uint64_t{1} << (8 * size_of(type) - 1));
      const Result wraps = out.test(Opcode::LogicalAnd, is_least, equals(b, UINT64_MAX));
      is_undefined = out.test(Opcode::LogicalOr, is_undefined, wraps);
    }
    b = out.select(is_undefined, out.literal(type, 1), b);
  }
  return out.apply(is_signed ? Opcode::SDiv : Opcode::UDiv, a, b);
}

Result packed_dot(Writer& out, const ir::Instruction& dot) {
  out.need(Capability::DotProduct, "SPV_KHR_integer_dot_product");
  out.need(Capability::DotProductInput4x8BitPacked);
  const Opcode code = dot.bits == 0 ? Opcode::UDot : dot.bits == 3 ? Opcode::SDot : Opcode::SUDot;
  // Of mixed bytes, the signed ones come first.
  const std::size_t first = dot.bits == 2 ? 1 : 0;
  const Result products = out.apply(code, out[dot.operands[first]], out[dot.operands[1 - first]],
                                    PackedVectorFormat::FourBytes);
  return out.apply(Opcode::IAdd, products, out[dot.operands[2]]);
}

/// Of an operation that is one instruction, with the operands in the IR's order.
Opcode integer_opcode(Op op, Type from, Type to) {
  const bool of_truths = from == Type::Bool;
  switch (op) {
    case Op::Add: return Opcode::IAdd;
    case Op::Subtract: return Opcode::ISub;
    case Op::Multiply: return Opcode::IMul;
    case Op::And: return of_truths ? Opcode::LogicalAnd : Opcode::BitwiseAnd;
    case Op::Or: return of_truths ? Opcode::LogicalOr : Opcode::BitwiseOr;
    case Op::Xor: return of_truths ? Opcode::LogicalNotEqual : Opcode::BitwiseXor;
    case Op::ShiftLeft: return Opcode::ShiftLeftLogical;
    case Op::ShiftRight: return Opcode::ShiftRightArithmetic;
    case Op::ShiftRightUnsigned: return Opcode::ShiftRightLogical;
    case Op::CountOnes: return Opcode::BitCount;
    case Op::Equal: return of_truths ? Opcode::LogicalEqual : Opcode::IEqual;
    case Op::Less: return Opcode::SLessThan;
    case Op::LessUnsigned: return Opcode::ULessThan;
    case Op::Select: return Opcode::Select;
    case Op::Convert: return is_float(to) ? Opcode::ConvertSToF : Opcode::SConvert;
    case Op::ConvertUnsigned: return is_float(to) ? Opcode::ConvertUToF : Opcode::UConvert;
    default: return Opcode::Bitcast;
  }
}

/// NVIDIA's driver compares what was shifted left with a constant in fewer bits, and may lose the
/// sign then. It finds such shifts by itself too, so no I64 is trusted.
void hide_bound(Writer& out, const ir::Instruction& comparison, Results& x) {
  for (const std::size_t side : {0, 1}) {
    const ir::Instruction& other = out.program.code[comparison.operands[1 - side]];
    const bool may_be_shifted = other.type == Type::I64 || other.op == Op::ShiftLeft ||
                                other.op == Op::Multiply ||
                                (other.op == Op::Add && other.operands[0] == other.operands[1]);
    if (may_be_shifted && out.program.code[comparison.operands[side]].op == Op::Constant) {
      const Result zero = out.convert(Opcode::UConvert, x[side].type, out.hidden_zero());
      x[side] = out.apply(Opcode::BitwiseXor, x[side], zero);
    }
  }
}

}  // namespace

Result compute(Writer& out, const ir::Instruction& instruction) {
  const Type from = out.program.type_of(instruction.operands[0]);
  if (is_float(from)) return compute_with_floats(out, instruction);
  Results x;
  for (const ir::Id operand : instruction.operands) x.push_back(out[operand]);
  // NVIDIA's driver miscompiles some code around what it recognises as an extension of the sign, or
  // as a single bit.
  if (instruction.op == Op::Convert && from == Type::I32 && instruction.type == Type::I64) {
    const auto widen = [&](Result half) {
      return out.convert(Opcode::UConvert, out.type_of(Type::I64), half);
    };
    const Result sign = widen(out.with(Opcode::ShiftRightArithmetic, x[0], 31));
    return out.apply(Opcode::BitwiseOr, widen(x[0]), out.with(Opcode::ShiftLeftLogical, sign, 32));
  }
  if (instruction.op == Op::And && from == Type::I32) {
    const ir::Instruction& mask = out.program.code[instruction.operands[1]];
    if (mask.op == Op::Constant && mask.bits == 1)
      x[1] = out.apply(Opcode::IAdd, x[1], out.hidden_zero());
  }
  if (instruction.op == Op::ShiftRight &&
      out.program.code[instruction.operands[0]].op == Op::ShiftLeft) {
    x[1] = out.apply(Opcode::IAdd, x[1], out.hidden_zero());
  }
  if (instruction.op == Op::Less || instruction.op == Op::Minimum ||
      instruction.op == Op::Maximum) {
    hide_bound(out, instruction, x);
  }
  switch (instruction.op) {
    case Op::Divide:
    case Op::DivideUnsigned: return divide_integers(out, instruction);
    case Op::MultiplyHigh: {
      const Word pair = out.type(Opcode::TypeStruct, {x[0].type, x[0].type});
      return out.emit(Opcode::CompositeExtract, x[0].type, out.emit(Opcode::UMulExtended, pair, x),
                      1);
    }
    case Op::Minimum: return out.apply(Extended::SMin, x[0], x[1]);
    case Op::Maximum: return out.apply(Extended::SMax, x[0], x[1]);
    case Op::LeadingZeros:
      return out.apply(Opcode::ISub, out.word(31), out.apply(Extended::FindUMsb, x[0]));
    case Op::PackedDot: return packed_dot(out, instruction);
    case Op::FromHalf: return from_half(out, x[0]);
    default:
      return out.emit(integer_opcode(instruction.op, from, instruction.type),
                      out.type_of(instruction.type), x);
  }
}

}  // namespace cubedock::lang::spirv
