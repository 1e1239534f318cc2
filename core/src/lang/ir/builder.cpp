#include "lang/ir/builder.hpp"

#include <fmt/format.h>

#include <bit>
#include <ranges>
#include <utility>

namespace cubedock::lang::ir {
namespace {

constexpr std::size_t max_instructions = 1'000'000;

constexpr bool is_commutative(Op op) {
  return op == Op::Add || op == Op::Multiply || op == Op::Minimum || op == Op::Maximum ||
         op == Op::And || op == Op::Or || op == Op::Xor || op == Op::Equal;
}

constexpr bool is_comparison(Op op) { return op >= Op::Equal && op <= Op::LessUnsigned; }
constexpr bool is_shift(Op op) { return op >= Op::ShiftLeft && op <= Op::ShiftRightUnsigned; }

}  // namespace

Id Builder::emit(Instruction instruction) {
  instruction.line = line;
  for (Id& operand : instruction.operands) {
    if (const auto value = known(operand); value && instruction.op != Op::Part) {
      operand = integer(type_of(operand), *value);
    }
  }
  if (is_pure(instruction.op)) return emit_pure(std::move(instruction));
  if (is_control(instruction.op)) return emit_control(instruction);

  if (instruction.op == Op::Write) contents_[instruction.subject] = instruction.operands[0];
  if (instruction.op == Op::Read) {
    const auto [entry, is_new] = contents_.try_emplace(instruction.subject, program.code.size());
    if (!is_new) return entry->second;
  }
  return append(instruction, infer(instruction));
}

Id Builder::integer(Type type, std::int64_t value) {
  if (type == Type::I32) value = static_cast<std::int32_t>(value);
  return emit({.op = Op::Constant, .type = type, .bits = static_cast<std::uint64_t>(value)});
}

Id Builder::real(Type type, double value) {
  const std::uint64_t bits = type == Type::F64
                                 ? std::bit_cast<std::uint64_t>(value)
                                 : std::bit_cast<std::uint32_t>(static_cast<float>(value));
  return emit({.op = Op::Constant, .type = type, .bits = bits});
}

Id Builder::apply(Op op, Id a, Id b) {
  return emit({op, is_comparison(op) ? Type::Bool : type_of(a), {a, b}});
}

Id Builder::with(Op op, Id a, std::int64_t b) {
  return apply(op, a, integer(is_shift(op) ? Type::I32 : type_of(a), b));
}

std::uint32_t Builder::add_variable(Type type) {
  program.variables.push_back(type);
  return static_cast<std::uint32_t>(program.variables.size() - 1);
}

Range Builder::range(Id value) const {
  const Instruction& made = program.code[value];
  // A condition on a widened value was tested, and so is known, in 32 bits.
  const bool is_widened =
      made.op == Op::Convert && made.type == Type::I64 && type_of(made.operands[0]) == Type::I32;
  return is_widened ? intersect(ranges_[value], ranges_[made.operands[0]]) : ranges_[value];
}

std::optional<std::int64_t> Builder::known(Id value) const {
  const Range found = range(value);
  return found.is_point() ? std::optional{found.low} : std::nullopt;
}

Id Builder::refine(Id value, const Range& known) {
  // What is said of a value as it is made holds for as long as the value does.
  if (value + 1 != program.code.size()) blocks_.back().refined.emplace_back(value, ranges_[value]);
  ranges_[value] = intersect(ranges_[value], known);
  return value;
}

Builder::Excerpt Builder::cut(Id first) {
  Excerpt excerpt{first,
                  {program.code.begin() + first, program.code.end()},
                  {ranges_.begin() + first, ranges_.end()}};
  program.code.resize(first);
  ranges_.resize(first);
  contents_.clear();
  return excerpt;
}

Program Builder::finish() {
  close_block();
  if (!program.code.empty() && program.code.back().op == Op::Return) program.code.pop_back();
  return std::move(program);
}

Id Builder::append(const Instruction& instruction, const Range& range) {
  if (program.code.size() == max_instructions) {
    refuse(program.lines[line],
           fmt::format("the kernel has over {} instructions; is a long loop unrolled?",
                       max_instructions));
  }
  program.code.push_back(instruction);
  ranges_.push_back(range);
  return static_cast<Id>(program.code.size() - 1);
}

Range Builder::infer(const Instruction& instruction) const {
  boost::container::static_vector<Range, 6> operands;
  for (const Id operand : instruction.operands) operands.push_back(range(operand));
  const Type from = operands.empty() ? Type::Void : type_of(instruction.operands[0]);
  return range_of(instruction, from, {operands.data(), operands.size()});
}

Id Builder::emit_pure(Instruction instruction) {
  auto& operands = instruction.operands;
  if (is_commutative(instruction.op) && known(operands[0])) std::swap(operands[0], operands[1]);
  Range result = infer(instruction);
  Key key{instruction.op, instruction.type, instruction.subject, instruction.bits, operands};
  const auto found = values_.find(key);
  if (found != values_.end()) result = intersect(range(found->second), result);
  if (result.is_point() && instruction.op != Op::Constant) {
    return integer(instruction.type, result.low);
  }
  // What has been learnt since an equal value was made may give a cheaper one.
  if (const auto simpler = simplify(instruction, result)) return refine(*simpler, result);
  if (found != values_.end()) return refine(found->second, result);

  const Id id = append(instruction, result);
  values_.emplace(key, id);
  blocks_.back().made.push_back(std::move(key));
  return id;
}

void Builder::assume(Id condition, bool holds) {
  if (known(condition)) return;
  const Instruction made = program.code[condition];
  const auto narrow_down = [&](Id value, const Range& range) {
    blocks_.back().refined.emplace_back(value, ranges_[value]);
    ranges_[value] = intersect(ranges_[value], range);
  };
  narrow_down(condition, Range::exactly(holds ? 1 : 0));
  if (made.op == Op::Xor && known(made.operands[1])) return assume(made.operands[0], !holds);
  if (made.op == (holds ? Op::And : Op::Or)) {
    for (const Id part : made.operands) assume(part, holds);
  }
  if (!is_comparison(made.op) || is_float(type_of(made.operands[0]))) return;

  const Id left = made.operands[0], right = made.operands[1];
  const Range a = range(left), b = range(right);
  if (made.op == Op::Equal && holds) narrow_down(left, b);
  if (made.op == Op::LessUnsigned && holds && b.low >= 0) narrow_down(left, {0, b.high - 1});
  if (made.op == Op::Less && !holds) {
    narrow_down(left, {.low = b.low});
    narrow_down(right, {.high = a.high});
  } else if (made.op == Op::Less && a.low < b.high) {
    narrow_down(left, {.high = b.high - 1});
    narrow_down(right, {.low = a.low + 1});
  }
}

void Builder::open_branch(Block block) {
  if (block.is_inline && (known(block.condition) != 0) == block.is_else) {
    block.dead = program.code.size();
  }
  blocks_.push_back(std::move(block));
  assume(blocks_.back().condition, !blocks_.back().is_else);
}

Builder::Block Builder::close_block() {
  Block block = std::move(blocks_.back());
  blocks_.pop_back();
  for (const Key& key : block.made) values_.erase(key);
  // What was cut out of the program may have left entries behind.
  for (const auto& [value, before] : std::views::reverse(block.refined)) {
    if (value < ranges_.size()) ranges_[value] = before;
  }
  if (block.dead) static_cast<void>(cut(*block.dead));
  contents_.clear();
  return block;
}

Id Builder::emit_control(const Instruction& instruction) {
  const Op op = instruction.op;
  const auto note_jump = [&] {
    if (!blocks_.back().dead) blocks_.back().dead = program.code.size();
  };
  if (is_jump(op)) {
    append(instruction, {});
    note_jump();
  } else if (op == Op::If) {
    const bool is_inline = known(instruction.operands[0]).has_value();
    if (!is_inline) append(instruction, {});
    open_branch({.condition = instruction.operands[0], .is_inline = is_inline});
  } else if (op == Op::Loop) {
    append(instruction, {});
    blocks_.emplace_back();
    contents_.clear();
  } else {
    const Block closed = close_block();
    const bool jumped = closed.dead && is_jump(program.code.back().op);
    if (!closed.is_inline) append(instruction, {});
    if (closed.is_inline && jumped) note_jump();
    if (op == Op::Else) {
      open_branch({closed.condition, true, closed.is_inline, jumped});
    } else if (op == Op::EndIf && jumped != closed.other_jumped) {
      // Only the units of the other branch come here.
      assume(closed.condition, jumped == closed.is_else);
    }
  }
  return 0;
}

}  // namespace cubedock::lang::ir
