// The generator's statements. Units work together only where all of them arrive.
#include "differential/arithmetic.hpp"
#include "differential/generator.hpp"

#include <algorithm>

namespace cubedock::test::differential {

using Kind = Statement::Kind;

Program generate(std::uint64_t seed, const Traits& traits) { return Generator{seed, traits}.run(); }

Program Generator::run() {
  choose_launch();
  works_together_ = dice_.percent(65);
  add_memories();
  program_.scalars = {
      {DType::I64, dice_.percent(75) ? dice_.between(-3, 20) : dice_.word(DType::I64)}};
  for (Word i = dice_.between(1, 5); i > 0; --i) {
    const DType dtype = dice_.any_type();
    program_.scalars.push_back({dtype, dice_.word(dtype), dice_.percent(70)});
  }

  Block body{{Kind::Declare, digest.subject, {literal(1)}}};
  program_.name_count = 1;
  for (std::size_t memory = 0; memory < uses_.size(); ++memory) {
    if (program_.memories[memory].space == Space::Shared) body.push_back(fill_shared(memory));
  }
  statements_left_ = static_cast<int>(dice_.between(6, 24));
  while (statements_left_ > 0) {
    if (statements_left_ < 6 && dice_.percent(30)) works_together_ = false;
    add_statement(body, {});
  }
  for (const Known& known : known_) {
    if (known.is_variable) observe(body, known.expression);
  }
  body.push_back(store_digest());
  program_.body = std::move(body);
  return std::move(program_);
}

Statement Generator::store_digest() {
  const Expression row = row_of(0, position(Op::UnitPos));
  return {Kind::Store, 0, {frozen({Op::Load, DType::I64, 1, 0, {row}}), digest}};
}

Block Generator::block(const Context& context, Word length, bool may_jump) {
  const std::size_t outer = known_.size();
  Block made;
  for (Word i = 0; i < length && (i == 0 || statements_left_ > 0); ++i)
    add_statement(made, context);
  for (std::size_t i = outer; i < known_.size(); ++i) {
    if (known_[i].is_variable) observe(made, known_[i].expression);
  }
  if (may_jump) add_jump(made, context);
  known_.resize(outer);
  return made;
}

void Generator::add_statement(Block& made, const Context& context) {
  --statements_left_;
  const std::uint64_t choice = dice_.below(100);
  const std::size_t width = dice_.percent(15) ? dice_.width() : 1;
  const int depth = static_cast<int>(dice_.between(1, width == 1 ? 3 : 2));
  const bool is_together = works_together_ && context.scope != Scope::Unit;
  if (context.depth < 4 && choice < (context.loop ? 25 : 16)) return add_branch(made, context);
  if (context.depth < 3 && choice >= 88) return made.push_back(loop(context));
  if (choice >= (context.loop ? 74 : 78) && choice < 88 && is_together)
    return add_collective(made, context.scope);
  if (choice >= 68 && choice < 78 && is_together && !fenced_) {
    const auto memory = find_memory(&Generator::needs_barriers);
    if (memory && uses_[*memory].scope >= context.scope) {
      fenced_ = memory;
      Block body = block({context.scope, context.depth + 1}, dice_.between(0, 2));
      is_accumulating(*memory) ? add_atomic(body) : add_store(body);
      fenced_.reset();
      made.push_back({Kind::Fenced, static_cast<Word>(uses_[*memory].scope), {}, std::move(body)});
      return define(made, Kind::Let, place(*memory, width, 1), Scope::Unit);
    }
  }
  if (choice >= 62 && choice < 68) return add_atomic(made);
  if (choice >= 50 && choice < 62) return add_store(made);
  if (choice >= 28 && choice < 44) {
    std::vector<Expression> variables;
    for (const Known& known : known_) {
      if (known.is_variable) variables.push_back(known.expression);
    }
    if (variables.empty() || dice_.percent(25)) {
      return define(made, Kind::Declare, value(dice_.any_type(), width, 1), Scope::Unit);
    }
    const Expression& chosen = variables[dice_.below(variables.size())];
    return made.push_back({Kind::Assign, chosen.subject, {value(chosen.dtype, chosen.width, 2)}});
  }
  const Scope scope = scope_within(Scope::Cube);
  define(made, Kind::Let,
         dice_.percent(30) ? index(3, scope) : value(dice_.any_type(), width, depth, scope), scope);
}

Scope Generator::scope_within(Scope outer) {
  using enum Scope;
  return std::max(outer, dice_.one_of({Cube, Cube, Plane, Unit, Unit, Unit, Unit}));
}

void Generator::define(Block& made, Kind kind, Expression expression, Scope scope) {
  const Expression name{Op::Name, expression.dtype, expression.width,
                        static_cast<Word>(program_.name_count++)};
  made.push_back({kind, name.subject, {std::move(expression)}});
  known_.push_back({name, scope, kind == Kind::Declare});
  if (kind == Kind::Let && dice_.percent(90)) observe(made, name);
}

void Generator::observe(Block& made, const Expression& name) {
  Expression bits = name;
  if (name.dtype == DType::F64) {
    bits = node(Op::BitCast, DType::I64, {name});
  } else if (is_float(name.dtype)) {
    bits = node(Op::BitCast, DType::I32, {node(Op::Cast, DType::F32, {name})});
  }
  bits = node(Op::Cast, DType::I64, {bits});
  for (std::size_t i = 0; i < name.width; ++i) {
    const Expression element =
        name.width == 1 ? bits : Expression{Op::Element, DType::I64, 1, Word(i), {bits}};
    const Expression moved = node(Op::Multiply, DType::I64, {digest, literal(1'000'003)});
    made.push_back({Kind::Assign, digest.subject, {node(Op::Add, DType::I64, {moved, element})}});
  }
}

void Generator::add_store(Block& made) {
  const bool is_fenced = fenced_ && is_writable(*fenced_);
  const std::size_t memory = is_fenced ? *fenced_ : find_memory(&Generator::is_writable).value();
  const Expression to = place(memory, dice_.percent(35) ? dice_.width() : 1, 1);
  made.push_back(
      {Kind::Store, 0, {fixed(to), value(to.dtype, dice_.percent(20) ? 1 : to.width, 2)}});
}

void Generator::add_atomic(Block& made) {
  if (const auto memory = find_memory(&Generator::is_accumulating)) {
    const Op op = uses_[*memory].atomic;
    const Expression to = fixed(place(*memory, 1, 1));
    // What it gives depends on the order, so its name is not known.
    return made.push_back(
        {Kind::Let, Word(program_.name_count++), {node(op, to.dtype, {to, term(to.dtype, 1, 1)})}});
  }
  const DType dtype = dice_.one_of({DType::I32, DType::U32, DType::I64});
  const auto memory = find_memory(&Generator::is_writable, dtype);
  if (!memory || program_.memories[*memory].space == Space::Local ||
      (dtype == DType::I64 && !traits_.has_i64_atomics)) {
    return add_store(made);
  }
  const Op op{
      static_cast<std::uint8_t>(static_cast<std::uint64_t>(Op::AtomicAdd) + dice_.below(8))};
  const Expression to = place(*memory, 1, 1);
  std::vector operands{fixed(to), value(dtype, 1, 1)};
  if (op == Op::CompareExchange) {
    operands.insert(operands.begin() + 1, dice_.percent(60) ? to : leaf(dtype, 1, Scope::Unit));
  }
  define(made, Kind::Let, node(op, dtype, std::move(operands)), Scope::Unit);
}

void Generator::add_collective(Block& made, Scope scope) {
  using enum Op;
  const Op op = scope == Scope::Cube && dice_.percent(50)
                    ? dice_.one_of({CubeSum, CubeMin, CubeMax})
                    : dice_.one_of({PlaneSum, PlaneMin, PlaneMax, PlaneAny, PlaneAll, Ballot,
                                    Shuffle, Shuffle});
  const std::size_t width = dice_.percent(15) ? 2 : 1;
  if (op == Shuffle) {
    const DType dtype = dice_.any_type();
    return define(made, Kind::Let, node(op, dtype, {value(dtype, width, 1), index(1, Scope::Unit)}),
                  Scope::Unit);
  }
  const DType dtype = op >= PlaneAny ? DType::Bool : dice_.number_type();
  Expression given = op >= PlaneAny                    ? condition(Scope::Unit)
                     : op == CubeSum || op == PlaneSum ? term(dtype, width, 1)
                                                       : value(dtype, width, 1);
  if (is_float(dtype)) given = node(Add, dtype, {given, fixed(literal(0, dtype))});
  define(made, Kind::Let, node(op, op == Ballot ? DType::I64 : dtype, {fixed(given)}),
         op >= PlaneSum ? Scope::Plane : Scope::Cube);
}

void Generator::add_jump(Block& made, const Context& context) {
  if (context.loop == context.scope && dice_.percent(80)) {
    made.push_back({dice_.one_of({Kind::Break, Kind::Continue})});
  } else if ((context.scope == Scope::Cube || !works_together_) && dice_.percent(50)) {
    made.push_back(store_digest());
    made.push_back({Kind::Leave});
  }
}

void Generator::probe(Block& made, const Expression& condition) {
  using enum Op;
  const std::vector<Expression>& sides = condition.operands;
  if (sides.empty() || condition.op == Load) return;
  const DType dtype = sides[0].dtype;
  if (dtype == DType::Bool) return probe(made, sides[dice_.below(sides.size())]);
  if (condition.op < Equal || condition.op > GreaterEqual || !is_integer(dtype)) return;
  const Expression near = node(Add, dtype, {sides[1], literal(dice_.between(-1, 1), dtype)});
  observe(made, node(dice_.one_of({Equal, Equal, Less, Greater}), DType::Bool, {sides[0], near}));
}

void Generator::add_branch(Block& made, const Context& context) {
  const Context inner{scope_within(context.scope), context.depth + 1, context.loop};
  Statement when{Kind::When, 0, {condition(inner.scope)}};
  const auto side = [&] {
    const Word length = dice_.between(0, 3);
    Block body = block(inner, length, length == 0 || dice_.percent(context.loop ? 50 : 10)), start;
    probe(start, when.operands[0]);
    body.insert(body.begin(), start.begin(), start.end());
    return body;
  };
  when.body = side();
  if (dice_.percent(45)) when.otherwise = side();
  made.push_back(when);
  if (dice_.percent(50)) probe(made, when.operands[0]);
}

Statement Generator::loop(const Context& context) {
  const Scope scope = scope_within(context.scope);
  const std::size_t outer = known_.size();
  Statement made{Kind::While, dice_.between(1, 5)};
  if (dice_.percent(25)) {
    made.operands = {condition(scope)};
  } else {
    made = {Kind::ForRange, static_cast<Word>(program_.name_count++), bounds(scope, context.depth)};
    known_.push_back({{Op::Name, made.operands[0].dtype, 1, made.subject}, scope});
  }
  const Expression counter = made.kind == Kind::ForRange ? known_.back().expression : literal(7);
  const Word length = dice_.between(1, 4);
  made.body = block({scope, context.depth + 1, scope}, length, dice_.percent(5));
  Block start;
  observe(start, counter);
  made.body.insert(made.body.begin(), start.begin(), start.end());
  known_.resize(outer);
  return made;
}

std::vector<Expression> Generator::bounds(Scope scope, int depth) {
  const DType dtype = dice_.percent(60) ? DType::I64 : dice_.integer_type();
  const bool is_signed = wrap(dtype, -1) < 0;
  const std::uint64_t choice = dice_.below(100);
  const auto small = [&] {
    if (choice < 35 || dice_.percent(30))
      return literal(dice_.between(is_signed ? -4 : 0, 8), dtype);
    const Expression any = node(Op::Cast, dtype, {index(1, scope)});
    return node(Op::Modulo, dtype, {any, fixed(literal(dice_.between(3, 11), dtype))});
  };
  if (choice < 2 && depth == 0) return {literal(0), literal(dice_.between(63, 67)), literal(1)};
  if (choice >= 85) {  // A few long steps, of which the last may pass the end of the type.
    const Word step = (Word{1} << (8 * size_of(dtype) - 2)) + dice_.between(-1, 1);
    const bool is_up = dice_.percent(50);
    const Word least = is_signed ? wrap(dtype, 1ULL << (8 * size_of(dtype) - 1)) : 0;
    const Expression limit = literal(is_up ? ~least : least, dtype);
    return {value(dtype, 1, 1, scope), dice_.percent(50) ? limit : value(dtype, 1, 1, scope),
            literal(is_up ? step : -step)};
  }
  if (choice >= 75 && scope == Scope::Unit) {
    const Expression end = node(Op::Minimum, DType::I64,
                                {index(1, scope), fixed(literal(6 * Word{program_.units()}))});
    return {position(Op::UnitPos), end, position(Op::CubeSize)};
  }
  std::vector found{small(), small(), literal(dice_.one_of({1, 1, 1, 2, 3}))};
  if (dice_.percent(70)) found[0] = literal(is_signed ? dice_.between(-2, 0) : 0, dtype);
  if (dice_.percent(30)) {
    std::swap(found[0], found[1]);
    found[2].subject = -found[2].subject;
  }
  if (choice >= 65) {  // It may be zero, but that is never known as the kernel is traced.
    const auto input = find_memory(&Generator::is_input).value();
    const Expression any = node(Op::Cast, DType::I64, {place(input, 1, 0, scope)});
    found[2] = node(
        Op::Select, DType::I64,
        {node(Op::Less, DType::Bool, {any, literal(3)}), found[2], literal(dice_.between(-2, 1))});
  }
  return found;
}

}  // namespace cubedock::test::differential
