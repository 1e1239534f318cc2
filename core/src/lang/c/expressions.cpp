#include "lang/c/expressions.hpp"

#include "support/fail.hpp"

#include <fmt/format.h>

#include <array>
#include <bit>
#include <cmath>

namespace cubedock::lang::c {

using ir::Op;
using ir::Type;

namespace {

template <class Real, class Bits>
std::string real_literal(Type type, Bits bits, std::string_view suffix) {
  const auto value = std::bit_cast<Real>(bits);
  if (value != 0 && !std::isnormal(value)) {
    return from_word(type, fmt::format("{:#x}{}", bits, type == Type::F64 ? "ul" : "u"));
  }
  const std::string digits = fmt::format("{:#}{}", value, suffix);
  return std::signbit(value) ? "(" + digits + ")" : digits;
}

std::string literal(const ir::Instruction& constant) {
  const auto low = static_cast<std::uint32_t>(constant.bits);
  switch (constant.type) {
    case Type::Bool: return constant.bits != 0 ? "true" : "false";
    case Type::I32: return fmt::format("{}u", low);
    case Type::I64: return fmt::format("{}ul", constant.bits);
    case Type::F32: return real_literal<float>(Type::F32, low, "f");
    default: return real_literal<double>(Type::F64, constant.bits, "");
  }
}

// In a pattern, {a}, {b} and {c} are the operands, {as} is the signed form of the first one's type,
// and {to} is the result's type.

const char* conversion_pattern(Type from, Type to) {
  if (is_integer(from)) return "({to})({as}){a}";
  if (is_float(to)) return "({to}){a}";
  // C leaves it undefined out of range. The least integer is the one in range that fails the test.
  return to == Type::I32 ? "fabs({a}) < 2147483648.0f ? (uint)(int){a} : 1u << 31"
                         : "fabs({a}) < 9223372036854775808.0f ? (ulong)(long){a} : 1ul << 63";
}

const char* integer_pattern(Op op) {
  switch (op) {
    // The divisors 0 and -1 can make a processor trap.
    case Op::Divide: return "{b} + 1u <= 1u ? 0u - {a} : ({to})(({as}){a} / ({as}){b})";
    case Op::DivideUnsigned: return "{b} == 0u ? 0u : {a} / {b}";
    case Op::Minimum: return "({as}){a} < ({as}){b} ? {a} : {b}";
    case Op::Maximum: return "({as}){a} > ({as}){b} ? {a} : {b}";
    case Op::Less: return "({as}){a} < ({as}){b}";
    default: return nullptr;
  }
}

const char* pattern_of(const ir::Instruction& instruction, Type from) {
  if (const char* pattern = integer_pattern(instruction.op); pattern && is_integer(from)) {
    return pattern;
  }
  switch (instruction.op) {
    case Op::Parameter: return "scalar{subject}";
    case Op::UnitPos: return "(uint)UNIT_POS";
    case Op::CubePos: return "(uint)CUBE_POS({subject})";
    case Op::Add: return "{a} + {b}";
    case Op::Subtract: return "{a} - {b}";
    case Op::Multiply: return "{a} * {b}";
    case Op::MultiplyHigh: return "(uint)((ulong){a} * {b} >> 32)";
    case Op::Divide: return "{a} / {b}";
    case Op::Minimum: return "{a} < {b} || {a} != {a} ? {a} : {b}";
    case Op::Maximum: return "{a} > {b} || {a} != {a} ? {a} : {b}";
    case Op::And: return "{a} & {b}";
    case Op::Or: return "{a} | {b}";
    case Op::Xor: return "{a} ^ {b}";
    case Op::ShiftLeft: return "{a} << ({b} & {last_bit})";
    case Op::ShiftRight: return "({to})(({as}){a} >> ({b} & {last_bit}))";
    case Op::ShiftRightUnsigned: return "{a} >> ({b} & {last_bit})";
    case Op::CountOnes: return "COUNT_ONES({a})";
    case Op::LeadingZeros: return "LEADING_ZEROS({a})";
    case Op::PackedDot:
      return std::array{"PACKED_DOT({a}, {b}, {c}, 0, 0)", "PACKED_DOT({a}, {b}, {c}, 1, 0)",
                        "PACKED_DOT({a}, {b}, {c}, 0, 1)", "PACKED_DOT({a}, {b}, {c}, 1, 1)"}
          .at(instruction.bits);
    case Op::Negate: return "-{a}";
    case Op::Absolute: return "fabs({a})";
    case Op::MultiplyAdd: return "fma({a}, {b}, {c})";
    case Op::SquareRoot: return "sqrt({a})";
    case Op::Floor: return "floor({a})";
    case Op::Ceiling: return "ceil({a})";
    case Op::Truncate: return "trunc({a})";
    case Op::Round: return "rint({a})";
    case Op::Exp2: return "exp2({a})";
    case Op::Equal: return "{a} == {b}";
    case Op::NotEqual: return "{a} != {b}";
    case Op::Less:
    case Op::LessUnsigned: return "{a} < {b}";
    case Op::LessEqual: return "{a} <= {b}";
    case Op::Select: return "{a} ? {b} : {c}";
    case Op::Convert: return conversion_pattern(from, instruction.type);
    case Op::ConvertUnsigned: return "({to}){a}";
    case Op::Reinterpret: return "BIT_CAST({to}, {a})";
    case Op::FromHalf: return "FROM_HALF((ushort){a})";
    case Op::ToHalf: return "TO_HALF({a})";
    case Op::Read: return "variable{subject}";
    case Op::Shuffle:
      return is_float(from) ? "BIT_CAST(float, (uint)SHUFFLE(BIT_CAST(uint, {a}), {b}))"
                            : "SHUFFLE({a}, {b})";
    case Op::Ballot: return "BALLOT({a})";
    case Op::Agreed: return "{a}";
    default:
      cubedock::detail::fail(ErrorCode::Internal, "the target 'c' has no operation {}",
                             static_cast<int>(instruction.op));
  }
}

}  // namespace

std::string_view name_of(Type type) {
  return std::array{"void", "bool", "uint", "ulong", "float", "double"}.at(
      static_cast<std::size_t>(type));
}

std::string_view signed_name_of(Type type) {
  return type == Type::I32 ? "int" : type == Type::I64 ? "long" : name_of(type);
}

std::string operand(const ir::Program& program, ir::Id value) {
  const ir::Instruction& made = program.code[value];
  return made.op == Op::Constant ? literal(made) : fmt::format("v{}", value);
}

std::string as_word(Type type, const std::string& value) {
  if (!is_float(type)) return value;
  return fmt::format("BIT_CAST({}, {})", type == Type::F32 ? "uint" : "ulong", value);
}

std::string from_word(Type type, const std::string& word) {
  return is_float(type) ? fmt::format("BIT_CAST({}, {})", name_of(type), word) : word;
}

std::string expression(const ir::Program& program, const ir::Instruction& instruction) {
  std::array<std::string, 3> operands;
  for (std::size_t i = 0; i < instruction.operands.size(); ++i) {
    operands.at(i) = operand(program, instruction.operands[i]);
  }
  const Type from =
      instruction.operands.empty() ? Type::Void : program.type_of(instruction.operands[0]);
  return fmt::format(
      fmt::runtime(pattern_of(instruction, from)), fmt::arg("a", operands[0]),
      fmt::arg("b", operands[1]), fmt::arg("c", operands[2]), fmt::arg("as", signed_name_of(from)),
      fmt::arg("to", name_of(instruction.type)), fmt::arg("last_bit", 8 * size_of(from) - 1),
      fmt::arg("subject", instruction.subject));
}

}  // namespace cubedock::lang::c
