// Tests of whole planes. A bounds check of neighbouring indices is one comparison of scalars.
#include "lang/x86/lowering.hpp"

namespace cubedock::lang::x86 {
namespace {

/// A deferred value is computed again at each use, so it must be small.
constexpr std::uint32_t max_deferred_terms = 8;

}  // namespace

bool Lowering::defer(Id id) {
  const ir::Instruction& made = program_.code[id];
  if (made.type != Type::Bool || made.operands.size() != 2) return false;
  const auto is_scalar = [&](Id x) {
    return deferred_[x].terms != 0 ? deferred_[x].is_scalar : select_.is_scalar(values_[x]);
  };
  const auto terms = [&](Id x) { return std::max(deferred_[x].terms, 1U); };
  const Id a = made.operands[0], b = made.operands[1];
  const Deferred both{terms(a) + terms(b), is_scalar(a) && is_scalar(b)};

  if (ir::is_integer(program_.type_of(a))) {
    const std::int64_t left = values_[a].stride, right = values_[b].stride;
    const bool is_monotonic =
        made.op != Op::Equal && std::min(left, right) == 0 && std::max(left, right) < 1 << 20;
    if (both.is_scalar && (uniformity_.values[id].is_uniform() || is_monotonic)) {
      deferred_[id] = {1, true};
    }
  } else if (made.op == Op::And || made.op == Op::Or ||
             (made.op == Op::Xor && program_.code[b].op == Op::Constant)) {
    if (both.terms <= max_deferred_terms) deferred_[id] = both;
  }
  return deferred_[id].terms != 0;
}

void Lowering::jump_unless_all(Id condition, bool wanted, Label label) {
  const ir::Instruction& made = program_.code[condition];
  if (deferred_[condition].terms == 0) {
    return code_.scoped([&] { select_.jump_unless_all(values_[condition], wanted, label); });
  }
  const Id a = made.operands[0], b = made.operands[1];
  if (made.op == Op::Xor) {
    jump_unless_all(a, wanted == (program_.code[b].bits == 0), label);
  } else if (made.op == (wanted ? Op::And : Op::Or)) {
    jump_unless_all(a, wanted, label);
    jump_unless_all(b, wanted, label);
  } else if (made.op == Op::And || made.op == Op::Or) {
    const Label second = code_.new_label(), done = code_.new_label();
    jump_unless_all(a, wanted, second);
    code_.jump(done);
    code_.place(second);
    jump_unless_all(b, wanted, label);
    code_.place(done);
  } else if (uniformity_.values[condition].is_uniform()) {
    const Relation relation = relation_of(made.op);
    select_.jump_if(wanted ? opposite(relation) : relation, values_[a], values_[b], label);
  } else {
    code_.scoped([&] { jump_unless_all_compare(made, wanted, label); });
  }
}

void Lowering::jump_unless_all_compare(const ir::Instruction& comparison, bool wanted,
                                       Label label) {
  const bool rises_first = values_[comparison.operands[0]].stride != 0;
  const Id rising = comparison.operands[rises_first ? 0 : 1];
  const Value first = values_[rising], bound = values_[comparison.operands[rises_first ? 1 : 0]];
  const Relation less = relation_of(comparison.op);
  const std::uint64_t span = static_cast<std::uint64_t>(first.stride) * (select_.lanes() - 1);
  const std::uint64_t least =
      less == Relation::Less ? std::uint64_t{1} << (8 * size_of(first.type) - 1) : 0;

  if (wanted == rises_first) {
    // The last lane decides. Its distance is taken from the bound, which seldom changes.
    const std::uint64_t distance = rises_first ? span : span - 1;
    const Value floor = select_.constant(first.type, least + distance);
    const Value limit =
        select_.with(Op::Subtract, select_.choose(less, bound, floor, floor, bound), distance);
    return select_.jump_if(opposite(less), first, limit, label);
  }
  // The first lane decides, unless a later one wraps.
  if (rises_first) select_.jump_if(less, first, bound, label);
  if (!rises_first) select_.jump_if(opposite(less), bound, first, label);
  if (!uniformity_.values[rising].varying_bits(select_.lanes())) {
    select_.jump_if(opposite(less), first, select_.constant(first.type, least - span), label);
  }
}

Value Lowering::guard(Id condition, Label label) {
  const ir::Instruction& made = program_.code[condition];
  const auto [terms, is_scalar] = deferred_[condition];
  if (terms != 0 && made.op == Op::And) {
    const Value a = guard(made.operands[0], label), b = guard(made.operands[1], label);
    return a && b ? select_.apply(Op::And, a, b) : a ? a : b;
  }
  if (terms != 0 ? !is_scalar : !select_.is_scalar(values_[condition])) return value(condition);
  jump_unless_all(condition, true, label);
  return {};
}

}  // namespace cubedock::lang::x86
