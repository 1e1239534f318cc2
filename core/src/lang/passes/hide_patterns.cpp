// What NVIDIA's compilers get wrong. They have their later stages in common, whether they are given
// PTX, SPIR-V or C, and each rule here has a test of the right result.
#include "lang/passes/passes.hpp"

#include <bit>
#include <cmath>

namespace cubedock::lang::ir {
namespace {

/// A compiler does not see that the product of two neighbours is even.
Id hidden_zero(Builder& code, Type type) {
  const Id cube = code.emit({Op::CubePos, Type::I32});
  const Id product = code.apply(Op::Add, code.apply(Op::Multiply, cube, cube), cube);
  return code.convert(Op::Convert, type, code.with(Op::And, product, 1));
}

/// The same number, where a compiler cannot tell so.
Id hidden(Builder& code, Id x) {
  const Type type = code.type_of(x);
  if (is_float(type)) {
    const Id bits = code.convert(Op::Reinterpret, type == Type::F32 ? Type::I32 : Type::I64, x);
    return code.convert(Op::Reinterpret, type, hidden(code, bits));
  }
  // A constant would leave a sum, and meet the other operand after all.
  return code.apply(code.known(x) ? Op::Xor : Op::Add, x, hidden_zero(code, type));
}

bool is_nan(const Instruction& made) {
  if (made.op != Op::Constant || !is_float(made.type)) return false;
  return made.type == Type::F64
             ? std::isnan(std::bit_cast<double>(made.bits))
             : std::isnan(std::bit_cast<float>(static_cast<std::uint32_t>(made.bits)));
}

/// Which operand a compiler must not see through, if any.
std::optional<std::size_t> operand_to_hide(const Builder& code, const Instruction& next) {
  const auto made = [&](std::size_t index) { return code.program.code[next.operands[index]].op; };
  const auto known = [&](std::size_t index) { return code.known(next.operands[index]); };
  constexpr std::int64_t long_step = 1 << 24;
  switch (next.op) {
    // Where it joins two minima or maxima into one instruction, it may drop an operand's negation.
    case Op::Subtract:
      if (known(0) == 0) return 0;
      break;
    case Op::Multiply:
      if (known(1) == -1) return 1;
      break;
    // It unrolls a loop as if no multiple of the step could wrap.
    case Op::Add: {
      const std::int64_t step = known(1).value_or(0);
      if (made(0) == Op::Read && (step >= long_step || step <= -long_step)) return 1;
      break;
    }
    // Where the bits of a float that was converted from 0 or 1 are widened, it takes the integer's.
    case Op::Convert:
    case Op::ConvertUnsigned:
      if (next.type == Type::I64 && made(0) == Op::Reinterpret) return 0;
      break;
    default: break;
  }
  return std::nullopt;
}

}  // namespace

void hide_patterns(Program& program) {
  rewrite(program, [](Builder& code, Id, Instruction next) -> std::optional<Id> {
    if (!is_pure(next.op) || next.op == Op::Select) return std::nullopt;
    // The negation of what it knows to be NaN compares as a number would.
    for (Id& operand : next.operands) {
      if (is_nan(code.program.code[operand])) operand = hidden(code, operand);
    }
    if (const auto index = operand_to_hide(code, next)) {
      next.operands[*index] = hidden(code, next.operands[*index]);
    }
    // It finds negations of its own too, so no two extremes are left side by side.
    const bool is_extreme = next.op == Op::Minimum || next.op == Op::Maximum;
    const Id result = code.emit(next);
    return is_extreme && next.type == Type::I32 ? hidden(code, result) : result;
  });
  remove_unused(program);
}

}  // namespace cubedock::lang::ir
