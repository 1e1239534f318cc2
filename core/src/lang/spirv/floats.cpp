// SPIR-V for floats. Vulkan promises far less of them than the IR does: a driver may rearrange
// them, its minimum may drop a NaN, and its quotient is near, and only for a divisor of modest
// size.
#include "lang/spirv/writer.hpp"

#include <bit>
#include <cmath>
#include <limits>
#include <optional>

namespace cubedock::lang::spirv {

using ir::Op;
using ir::Type;

namespace {

std::optional<double> known_real(const ir::Instruction& made) {
  if (made.op != Op::Constant) return std::nullopt;
  return made.type == Type::F64 ? std::bit_cast<double>(made.bits)
                                : std::bit_cast<float>(static_cast<Word>(made.bits));
}

/// Operations on floats of one type, which the driver must leave as they are.
class Floats {
 public:
  Floats(Writer& out, Type type)
      : out_(out),
        type_(type),
        digits_(type == Type::F64 ? 53 : 24),
        max_exponent_(type == Type::F64 ? 1023 : 127) {}

  Result strict(Result value) {
    out_.decorate(value.id, Decoration::NoContraction);
    return value;
  }
  template <class Code, class... Rest>
  Result apply(Code code, Result first, Rest... rest) {
    return strict(out_.apply(code, first, rest...));
  }

  Result extreme(const ir::Instruction& instruction) {
    const Result a = out_[instruction.operands[0]], b = out_[instruction.operands[1]];
    const bool is_least = instruction.op == Op::Minimum;
    if (const auto bound = known_real(out_.program.code[instruction.operands[1]]);
        bound && !std::isnan(*bound)) {
      return out_.select(is_least ? less(b, a) : less(a, b), b, a);
    }
    const Result is_beyond = is_least ? less(a, b) : less(b, a);
    const Result is_nan = out_.test(Opcode::FUnordNotEqual, a, a);
    return out_.select(out_.test(Opcode::LogicalOr, is_beyond, is_nan), a, b);
  }

  Result divide(const ir::Instruction& instruction) {
    Result a = out_[instruction.operands[0]], b = out_[instruction.operands[1]];
    if (instruction.bits == 1) return apply(Opcode::FDiv, a, b);
    int exponent = 0;
    if (const auto divisor = known_real(out_.program.code[instruction.operands[1]]);
        divisor && std::abs(std::frexp(*divisor, &exponent)) == 0.5 &&
        std::abs(exponent) < max_exponent_ - 1) {
      return times(a, real(1 / *divisor));
    }
    if (out_.has(sdk::spirv_folds_quotients)) {
      const Result always = out_.test(Opcode::IEqual, out_.hidden_zero(), out_.word(0));
      a = out_.select(always, a, real(1));
      b = out_.select(always, b, real(1));
    }
    if (out_.has(sdk::spirv_exact_division)) return apply(Opcode::FDiv, a, b);

    // Scaled alike, the divisor has a normal reciprocal and the remainder does not underflow, or
    // else the quotient is 0 or infinite.
    const int up = 2 * digits_ - 1;
    const Result larger = apply(Extended::FMax, apply(Extended::FAbs, a), apply(Extended::FAbs, b));
    const Result scale =
        out_.select(less(larger, power(max_exponent_ - 1 - up)), power(up), power(-2));
    a = times(a, scale);
    b = times(b, scale);

    const Result rough = apply(Opcode::FDiv, real(1), b);
    Result reciprocal = rough;
    for (int step = 0; step < (type_ == Type::F64 ? 2 : 1); ++step) {
      reciprocal = fma(remainder(real(1), b, reciprocal), reciprocal, reciprocal);
    }
    const Result near = times(a, reciprocal);
    const Result quotient = fma(remainder(a, b, near), reciprocal, near);
    // Zeros and infinities lose their sign on that way, or become NaN.
    return out_.select(less(real(0), apply(Extended::FAbs, quotient)), quotient, times(a, rough));
  }

  Result square_root(Result x) {
    if (out_.has(sdk::spirv_exact_roots)) return apply(Extended::Sqrt, x);
    // The remainder of a small number would underflow.
    const int up = digits_ + 8;
    const Result is_small = less(x, power(-2 * up));
    x = out_.select(is_small, times(x, power(2 * up)), x);

    const Result inverse = apply(Extended::InverseSqrt, x);
    Result root = times(x, inverse), half_inverse = times(inverse, real(0.5));
    for (int step = 0; step < (type_ == Type::F64 ? 2 : 0); ++step) {
      const Result error = remainder(real(0.5), root, half_inverse);
      root = fma(root, error, root);
      half_inverse = fma(half_inverse, error, half_inverse);
    }
    root = fma(remainder(x, root, root), half_inverse, root);
    root = out_.select(is_small, times(root, power(-up)), root);
    // Zeros and infinity become NaN on that way, and are their own roots.
    const Result special =
        out_.select(less(x, real(0)), real(std::numeric_limits<double>::quiet_NaN()), x);
    return out_.select(less(real(0), root), root, special);
  }

 private:
  Result real(double value) { return out_.real(type_, value); }
  Result power(int exponent) { return real(std::ldexp(1, exponent)); }
  Result less(Result a, Result b) { return out_.test(Opcode::FOrdLessThan, a, b); }
  Result times(Result a, Result b) { return apply(Opcode::FMul, a, b); }
  Result fma(Result a, Result b, Result c) { return apply(Extended::Fma, a, b, c); }
  /// whole - a * b
  Result remainder(Result whole, Result a, Result b) {
    return fma(apply(Opcode::FNegate, a), b, whole);
  }

  Writer& out_;
  Type type_;
  int digits_, max_exponent_;
};

}  // namespace

Result compute_with_floats(Writer& out, const ir::Instruction& instruction) {
  Floats floats{out, out.program.type_of(instruction.operands[0])};
  const Result x = out[instruction.operands[0]];
  const auto operand = [&](std::size_t index) { return out[instruction.operands[index]]; };
  const Word type = out.type_of(instruction.type);
  switch (instruction.op) {
    case Op::Add: return floats.apply(Opcode::FAdd, x, operand(1));
    case Op::Subtract: return floats.apply(Opcode::FSub, x, operand(1));
    case Op::Multiply: return floats.apply(Opcode::FMul, x, operand(1));
    case Op::Divide: return floats.divide(instruction);
    case Op::Minimum:
    case Op::Maximum: return floats.extreme(instruction);
    case Op::Negate: return floats.apply(Opcode::FNegate, x);
    case Op::Absolute: return floats.apply(Extended::FAbs, x);
    case Op::MultiplyAdd: return floats.apply(Extended::Fma, x, operand(1), operand(2));
    case Op::SquareRoot: return floats.square_root(x);
    case Op::Floor: return floats.apply(Extended::Floor, x);
    case Op::Ceiling: return floats.apply(Extended::Ceil, x);
    case Op::Truncate: return floats.apply(Extended::Trunc, x);
    case Op::Round: return floats.apply(Extended::RoundEven, x);
    case Op::Exp2: return floats.apply(Extended::Exp2, x);
    case Op::Equal: return out.test(Opcode::FOrdEqual, x, operand(1));
    case Op::NotEqual: return out.test(Opcode::FUnordNotEqual, x, operand(1));
    case Op::Less: return out.test(Opcode::FOrdLessThan, x, operand(1));
    case Op::LessEqual: return out.test(Opcode::FOrdLessThanEqual, x, operand(1));
    case Op::Convert:
      return floats.strict(
          out.emit(is_float(instruction.type) ? Opcode::FConvert : Opcode::ConvertFToS, type, x));
    case Op::ToHalf: return to_half(out, x);
    default: return out.bitcast(type, x);
  }
}

}  // namespace cubedock::lang::spirv
