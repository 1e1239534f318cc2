// The builder's rules for finding a cheaper instruction that gives the same value.
#include "lang/ir/builder.hpp"

#include <algorithm>
#include <bit>

namespace cubedock::lang::ir {
namespace {

/// Whether the low half of its value depends on the low halves of its operands alone.
constexpr bool is_modular(Op op) {
  return op == Op::Add || op == Op::Subtract || op == Op::Multiply || op == Op::And ||
         op == Op::Or || op == Op::Xor;
}

double real_of(const Instruction& constant) {
  if (constant.type == Type::F64) return std::bit_cast<double>(constant.bits);
  return std::bit_cast<float>(static_cast<std::uint32_t>(constant.bits));
}

}  // namespace

Id Builder::narrow(Id x, int depth) {
  if (type_of(x) == Type::I32) return x;
  const Instruction made = program.code[x];
  const Range whole = range(x);
  const Id half =
      is_modular(made.op) && depth < 4
          ? apply(made.op, narrow(made.operands[0], depth + 1), narrow(made.operands[1], depth + 1))
          : convert(Op::Convert, Type::I32, x);
  return whole.fits_32_bits() ? refine(half, whole) : half;
}

std::optional<Id> Builder::simplify(const Instruction& instruction, const Range& result) {
  const auto& operands = instruction.operands;
  if (operands.empty()) return std::nullopt;
  if (instruction.op >= Op::Convert) return simplify_conversion(instruction);
  if (instruction.op == Op::Select) {
    if (const auto condition = known(operands[0])) return operands[*condition != 0 ? 1 : 2];
    if (operands[1] == operands[2]) return operands[1];
  } else if (is_float(type_of(operands[0]))) {
    const Instruction& first = program.code[operands[0]];
    if (instruction.op != Op::Negate || first.op != Op::Constant) return std::nullopt;
    return real(first.type, -real_of(first));
  } else if (operands.size() == 2) {
    if (const auto simpler = simplify_pair(instruction)) return simpler;
  }
  return compute_in_32_bits(instruction, result);
}

std::optional<Id> Builder::simplify_conversion(const Instruction& instruction) {
  const Op op = instruction.op;
  const Type type = instruction.type;
  const Id x = instruction.operands[0];
  const Instruction made = program.code[x];
  if (op == Op::Convert && made.type == type) return x;
  if (op == Op::ConvertUnsigned && range(x).low >= 0) return convert(Op::Convert, type, x);
  if (op == Op::Reinterpret && made.op == Op::Reinterpret) return made.operands[0];
  if (op == Op::Reinterpret && made.op == Op::Constant) {
    if (is_integer(type)) return integer(type, static_cast<std::int64_t>(made.bits));
    return emit({.type = type, .bits = type == Type::F32 ? made.bits & UINT32_MAX : made.bits});
  }
  if (op != Op::Convert) return std::nullopt;
  if (made.op == Op::Constant && is_float(type)) {
    if (is_float(made.type)) return real(type, real_of(made));
    if (range(x).fits_32_bits()) return real(type, static_cast<double>(range(x).low));
  }
  if (made.type != Type::I64) return std::nullopt;
  if (is_float(type) && range(x).fits_32_bits()) return convert(op, type, narrow(x));
  const bool is_widened = (made.op == Op::Convert || made.op == Op::ConvertUnsigned) &&
                          type_of(made.operands[0]) == Type::I32;
  return is_widened && type == Type::I32 ? std::optional{made.operands[0]} : std::nullopt;
}

std::optional<Id> Builder::simplify_pair(const Instruction& instruction) {
  const Op op = instruction.op;
  const Id a = instruction.operands[0], b = instruction.operands[1];
  const Range left = range(a), right = range(b);
  const bool is_natural = left.low >= 0 && right.low >= 0;
  if (op == Op::Minimum || op == Op::Maximum) {
    if (left.high <= right.low) return op == Op::Minimum ? a : b;
    if (right.high <= left.low) return op == Op::Minimum ? b : a;
  }
  if (op == Op::Divide && is_natural) return apply(Op::DivideUnsigned, a, b);
  if (op == Op::LessUnsigned && is_natural) return apply(Op::Less, a, b);
  if (op == Op::ShiftRight && is_natural) return apply(Op::ShiftRightUnsigned, a, b);
  if ((op == Op::And || op == Op::Or) && a == b) return a;

  // Constants move to the outside of an index, where they become a part of the address.
  const auto constant_term = [&](Id sum) {
    const Instruction& made = program.code[sum];
    return made.op == Op::Add && made.type == Type::I32 &&
           program.code[made.operands[1]].op == Op::Constant;
  };
  const auto term = [&](Id sum, std::size_t index) { return program.code[sum].operands[index]; };
  if (op == Op::Add && !right.is_point()) {
    for (const auto& [sum, other] : {std::pair{a, b}, std::pair{b, a}}) {
      if (constant_term(sum)) return apply(op, apply(op, term(sum, 0), other), term(sum, 1));
    }
  }
  if (!right.is_point()) return std::nullopt;
  if (op == Op::Add && constant_term(a)) return apply(op, term(a, 0), apply(op, term(a, 1), b));
  if (op == Op::Multiply && constant_term(a)) {
    return apply(Op::Add, apply(op, term(a, 0), b), apply(op, term(a, 1), b));
  }

  const auto bits = static_cast<std::uint64_t>(right.low);
  const Instruction made = program.code[a];
  switch (op) {
    case Op::Subtract: return with(Op::Add, a, static_cast<std::int64_t>(0 - bits));
    case Op::Multiply:
    case Op::Divide: return bits == 1 ? std::optional{a} : std::nullopt;
    case Op::DivideUnsigned:
      if (!std::has_single_bit(bits)) return std::nullopt;
      return with(Op::ShiftRightUnsigned, a, std::countr_zero(bits));
    case Op::And:
      if (right.low == -1) return a;
      if (!std::has_single_bit(bits + 1)) return std::nullopt;
      if (constant_term(a) && (program.code[term(a, 1)].bits & bits) == 0) {
        return apply(op, term(a, 0), b);
      }
      return left.is_within(0, right.low) ? std::optional{a} : std::nullopt;
    case Op::ShiftLeft:
      if (made.op == Op::ShiftRightUnsigned && made.operands[1] == b && bits < 32) {
        return with(Op::And, made.operands[0], -(std::int64_t{1} << bits));
      }
      return bits == 0 ? std::optional{a} : std::nullopt;
    case Op::Xor:
      if (made.op == Op::Xor && made.operands[1] == b) return made.operands[0];
      [[fallthrough]];
    case Op::Add:
    case Op::Or:
    case Op::ShiftRight:
    case Op::ShiftRightUnsigned: return bits == 0 ? std::optional{a} : std::nullopt;
    default: return std::nullopt;
  }
}

std::optional<Id> Builder::compute_in_32_bits(const Instruction& instruction, const Range& result) {
  const Op op = instruction.op;
  const auto& operands = instruction.operands;
  if (type_of(operands[op == Op::Select ? 1 : 0]) != Type::I64 || !result.fits_32_bits()) {
    return std::nullopt;
  }
  const bool is_unsigned = op == Op::DivideUnsigned || op == Op::ShiftRightUnsigned;
  const bool is_shift = op >= Op::ShiftLeft && op <= Op::ShiftRightUnsigned;
  const auto fits = [&](Id operand) {
    return range(operand).is_within(is_unsigned ? 0 : INT32_MIN, INT32_MAX);
  };
  if (!is_modular(op) && !std::ranges::all_of(operands, fits)) return std::nullopt;
  if (is_shift && !range(operands[1]).is_within(0, 31)) return std::nullopt;

  Instruction half = instruction;
  for (Id& operand : half.operands) {
    if (type_of(operand) == Type::I64) operand = narrow(operand);
  }
  if (half.type == Type::Bool) return emit(half);
  half.type = Type::I32;
  return convert(Op::Convert, Type::I64, refine(emit(half), result));
}

}  // namespace cubedock::lang::ir
