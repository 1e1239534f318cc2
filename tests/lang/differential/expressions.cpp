// The generator's expressions. Where the language leaves a result open, they hide the difference.
#include "differential/arithmetic.hpp"
#include "differential/generator.hpp"

#include <algorithm>

namespace cubedock::test::differential {
namespace {

/// Small, and with no access that may be a race elsewhere in its block.
bool is_repeatable(const Expression& expression, int depth = 3) {
  const auto is_too = [depth](const Expression& part) { return is_repeatable(part, depth - 1); };
  return depth >= 0 && expression.op != Op::Load &&
         std::ranges::all_of(expression.operands, is_too);
}

}  // namespace

Expression literal(Word whole, DType dtype) {
  return {Op::Literal, dtype, 1, convert(DType::I64, dtype, whole)};
}

Expression node(Op op, DType dtype, std::vector<Expression> operands) {
  const std::size_t width = std::ranges::max_element(operands, {}, &Expression::width)->width;
  return {op, dtype, width, 0, std::move(operands)};
}

Expression fixed(Expression expression) {
  expression.is_fixed = true;
  return expression;
}

Expression frozen(Expression expression) {
  for (Expression& operand : expression.operands) operand = frozen(std::move(operand));
  return fixed(std::move(expression));
}

const Generator::Known* Generator::recall(DType dtype, std::size_t width, Scope scope) {
  std::vector<const Known*> found;
  for (const Known& known : known_) {
    const Expression& expression = known.expression;
    if (expression.dtype == dtype && expression.width == width && known.scope <= scope) {
      found.push_back(&known);
    }
  }
  if (found.empty()) return nullptr;
  // What a condition has just tested is the most telling.
  const std::size_t recent =
      dice_.percent(50) ? std::min<std::size_t>(found.size(), 3) : found.size();
  return found[found.size() - 1 - dice_.below(recent)];
}

Expression Generator::remember(Expression expression, Scope scope) {
  if (expression.op != Op::Literal && expression.op != Op::Name && is_repeatable(expression)) {
    known_.push_back({expression, scope});
  }
  return expression;
}

Expression Generator::value(DType dtype, std::size_t width, int depth, Scope scope) {
  if (depth <= 0 || dice_.percent(10)) return leaf(dtype, width, scope);
  const std::uint64_t choice = dice_.below(100);
  --depth;
  if (choice < 12) return load(dtype, width, depth, scope);
  if (choice < 28) return conversion(dtype, width, depth, scope);
  if (choice < 35) {
    return node(Op::Select, dtype,
                {truth(dice_.percent(50) ? 1 : width, depth, scope),
                 value(dtype, width, depth, scope), value(dtype, width, depth, scope)});
  }
  if (choice < 38 && width == 1) {
    const std::size_t wide = dice_.width();
    if (dtype != DType::Bool && dice_.percent(50)) {
      return {Op::VectorSum, dtype, 1, 0, {term(dtype, wide, depth, scope)}};
    }
    return {Op::Element, dtype, 1, Word(dice_.below(wide)), {value(dtype, wide, depth, scope)}};
  }
  if (dtype == DType::Bool) return truth(width, depth, scope);
  if (is_float(dtype)) return real(dtype, width, depth, scope);
  return remember(whole(dtype, width, depth, scope), scope);
}

Expression Generator::leaf(DType dtype, std::size_t width, Scope scope) {
  const std::uint64_t choice = dice_.below(100);
  if (const Known* known = choice < 45 ? recall(dtype, width, scope) : nullptr) {
    return known->expression;
  }
  if (choice < 70 && (width > 1 || choice > 25)) return load(dtype, width, 0, scope);
  if (width > 1) {
    const std::size_t first = 1 + dice_.below(width - 1);
    return {
        Op::Join, dtype, width, 0, {leaf(dtype, first, scope), leaf(dtype, width - first, scope)}};
  }
  if (choice > 78) return {Op::Literal, dtype, 1, dice_.word(dtype)};
  const auto scalar = std::ranges::find(program_.scalars, dtype, &Scalar::dtype);
  if (scalar == program_.scalars.end()) return node(Op::Cast, dtype, {index(1, scope)});
  return {Op::Scalar, dtype, 1, scalar - program_.scalars.begin()};
}

Expression Generator::load(DType dtype, std::size_t width, int depth, Scope scope) {
  const auto suits = scope == Scope::Unit ? &Generator::is_readable : &Generator::is_input;
  auto memory = dice_.percent(60) ? find_memory(suits, dtype) : std::nullopt;
  if (!memory) memory = find_memory(suits);
  Expression found = node(Op::Cast, dtype, {place(memory.value(), width, depth, scope)});
  if (found.width == width) return found;
  return {Op::Join, dtype, width, 0, {found, leaf(dtype, width - found.width, scope)}};
}

Expression Generator::conversion(DType dtype, std::size_t width, int depth, Scope scope) {
  DType from = dice_.any_type();
  const bool keeps_bits = dice_.percent(30);
  while (keeps_bits && size_of(from) != size_of(dtype)) from = dice_.any_type();
  // An input's elements are the richest in hard cases.
  if (!keeps_bits && dice_.percent(40)) return load(dtype, width, 0, scope);
  Expression given = value(from, width, depth, scope);
  if (keeps_bits && is_integer(from) && traits_.may_flush(dtype, decode(dtype, 1))) {
    given = node(Op::Or, from, {given, literal(Word{1} << (8 * size_of(from) - 3), from)});
  }
  return node(keeps_bits ? Op::BitCast : Op::Cast, dtype, {given});
}

Expression Generator::binary(Op op, DType dtype, std::size_t width, int depth, Scope scope) {
  std::vector operands{value(dtype, width, depth, scope),
                       dice_.percent(25)
                           ? Expression{Op::Literal, dtype, 1, dice_.word(dtype)}
                           : value(dtype, dice_.percent(30) ? 1 : width, depth, scope)};
  if (dice_.percent(25)) std::swap(operands[0], operands[1]);
  return node(op, op >= Op::Equal ? DType::Bool : dtype, std::move(operands));
}

Expression Generator::truth(std::size_t width, int depth, Scope scope) {
  using enum Op;
  const std::uint64_t choice = dice_.below(100);
  if (choice < 25) {
    const Op op = dice_.one_of({Both, Both, Either, Either, And, Or, Xor, Equal, NotEqual});
    return binary(op, DType::Bool, width, depth, scope);
  }
  if (choice < 40) {
    const Op op = dice_.one_of({Not, Not, Invert, IsNan, IsInf, IsFinite});
    const DType dtype = op >= IsNan ? dice_.float_type() : DType::Bool;
    return node(op, DType::Bool, {value(dtype, width, depth, scope)});
  }
  const Op op = dice_.one_of({Equal, NotEqual, Less, LessEqual, Greater, GreaterEqual});
  return binary(op, dice_.number_type(), width, depth, scope);
}

Expression Generator::whole(DType dtype, std::size_t width, int depth, Scope scope) {
  using enum Op;
  const std::uint64_t choice = dice_.below(100);
  if (choice < 10) {
    const Op op = dice_.one_of({Negate, Invert, Abs});
    return node(op, dtype, {value(dtype, width, depth, scope)});
  }
  if (choice < 25) {
    const Op op = dice_.one_of({ShiftLeft, ShiftRight});
    const DType type = dice_.integer_type();
    Expression count = value(type, dice_.percent(50) ? 1 : width, depth, scope);
    if (dice_.percent(40))
      count = node(And, type, {count, literal(dice_.one_of({7, 31, 63}), type)});
    if (dice_.percent(30)) count = literal(dice_.between(0, 65));
    return node(op, dtype, {value(dtype, width, depth, scope), count});
  }
  if (choice < 32) {
    const Op op = dice_.one_of({CountOnes, LeadingZeros});
    return node(Cast, dtype, {node(op, DType::I32, {value(dtype, width, depth, scope)})});
  }
  if (choice < 40 && dtype == DType::I32) {
    const auto bytes = [&] {
      return value(dice_.one_of({dtype, DType::U32}), width, depth, scope);
    };
    return node(PackedDot, dtype, {bytes(), bytes(), leaf(dtype, 1, scope)});
  }
  if (choice < 48 && width == 1) return node(Cast, dtype, {index(depth + 1, scope)});
  return binary(dice_.one_of({Add, Add, Subtract, Subtract, Multiply, Multiply, Divide, Modulo,
                              FloorDivide, Remainder, Minimum, Maximum, And, Or, Xor}),
                dtype, width, depth, scope);
}

Expression Generator::real(DType dtype, std::size_t width, int depth, Scope scope) {
  using enum Op;
  const auto any = [&] { return value(dtype, width, depth, scope); };
  const auto exact = [&] { return term(dtype, width, depth, scope); };
  const auto both = [&](Op op) { return binary(op, dtype, width, depth, scope); };
  const std::uint64_t choice = dice_.below(100);
  if (choice < 25) {
    const Op op = dice_.one_of({Negate, Abs, Floor, Ceil, Trunc, Round});
    return node(op, dtype, {any()});
  }
  // A product that is negated is not fused, and adding zero makes either zero the positive one.
  if (choice < 40) return node(Negate, dtype, {fixed(both(Multiply))});
  if (choice < 52) {
    const Op op = dice_.one_of({Minimum, Maximum});
    return node(Add, dtype, {fixed(both(op)), fixed(literal(0, dtype))});
  }
  if (choice < 57) return node(Fma, dtype, {exact(), exact(), any()});
  if (choice < 65) {
    const Op op = dice_.one_of({Add, Subtract});
    std::vector operands{node(Multiply, dtype, {exact(), exact()}), any()};
    if (dice_.percent(50)) std::swap(operands[0], operands[1]);
    return node(op, dtype, std::move(operands));
  }
  if (choice < 68) return node(CopySign, dtype, {any(), exact()});
  if (choice < 72 && width == 1) return both(dice_.one_of({Modulo, Remainder}));
  if (choice < 82 && traits_.divides_exactly) {
    return dice_.percent(60) ? both(Divide) : node(Sqrt, dtype, {any()});
  }
  return both(dice_.one_of({Add, Subtract}));
}

Expression Generator::term(DType dtype, std::size_t width, int depth, Scope scope) {
  if (!is_float(dtype)) return value(dtype, width, depth, scope);
  return fixed(node(Op::Cast, dtype, {value(DType::I8, width, depth, scope)}));
}

Expression Generator::index_leaf(Scope scope) {
  using enum Op;
  const std::uint64_t choice = dice_.below(100);
  const Word axis = std::min<Word>(dice_.between(0, 5), 3);
  if (const Known* known = choice < 40 ? recall(DType::I64, 1, scope) : nullptr) {
    return known->expression;
  }
  if (choice < 70 && scope == Scope::Unit) {
    return position(dice_.one_of({UnitPos, UnitPos, AbsolutePos, AbsolutePos, LanePos}), axis);
  }
  if (choice < 70 && scope == Scope::Plane) return position(PlanePos);
  if (choice < 82)
    return position(dice_.one_of({CubePos, CubePos, CubeCount, CubeSize, PlaneSize}), axis);
  const std::size_t memory = dice_.below(uses_.size()),
                    rank = program_.memories[memory].shape.size();
  if (choice < 91 || rank == 0) return {Op::Scalar, DType::I64, 1, 0};
  return {Extent, DType::I64, 1, Word(memory), {fixed(literal(Word(dice_.below(rank))))}};
}

Expression Generator::index(int depth, Scope scope) {
  using enum Op;
  if (depth <= 0) return index_leaf(scope);
  if (dice_.percent(8)) return node(Cast, DType::I64, {leaf(dice_.integer_type(), 1, scope)});
  const Op op =
      dice_.one_of({Add, Add, Add, Subtract, Subtract, Multiply, Multiply, Multiply, Divide, Modulo,
                    FloorDivide, Remainder, Minimum, Maximum, And, Or, Xor, ShiftLeft, ShiftRight});
  const std::uint64_t choice = dice_.below(100);
  std::vector operands{index(depth - 1, scope), choice < 45   ? literal(dice_.between(-1, 8))
                                                : choice < 60 ? literal(dice_.word(DType::I64))
                                                              : index(depth - 1, scope)};
  if (dice_.percent(15)) std::swap(operands[0], operands[1]);
  return remember(node(op, DType::I64, std::move(operands)), scope);
}

Expression Generator::condition(Scope scope) {
  using enum Op;
  const std::uint64_t choice = dice_.below(100);
  if (choice < 25) return truth(1, 1, scope);
  if (choice < 40) {
    const Op op = dice_.one_of({Both, Either});
    return node(op, DType::Bool, {condition(scope), condition(scope)});
  }
  if (choice < 45) return node(Not, DType::Bool, {condition(scope)});
  const DType dtype = dice_.percent(70) ? DType::I64 : dice_.integer_type();
  const auto side = [&] {
    const Expression found = index(static_cast<int>(dice_.below(3)), scope);
    return remember(dtype == DType::I64 ? found : node(Cast, dtype, {found}), scope);
  };
  const Op op = dice_.one_of({Equal, NotEqual, Less, Less, LessEqual, Greater, GreaterEqual});
  return node(op, DType::Bool,
              {side(), dice_.percent(60) ? literal(dice_.between(-1, 9), dtype) : side()});
}

}  // namespace cubedock::test::differential
