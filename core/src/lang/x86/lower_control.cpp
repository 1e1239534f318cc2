// Conditions, loops and barriers, on both paths. On the masked one, a unit that is not active waits
// in the mask of one block, or has returned.
#include "lang/x86/lowering.hpp"

#include <algorithm>
#include <ranges>

namespace cubedock::lang::x86 {
namespace {

/// Such an If is usually a loop's test, and not taken.
bool only_jumps(const ir::Program& program, Id id) {
  return program.code[id].op == Op::If && is_jump(program.code[id + 1].op) &&
         program.code[id + 2].op == Op::EndIf;
}

bool has_continue(const ir::Program& program, Id loop) {
  int depth = 0;
  for (const ir::Instruction& made : std::span{program.code}.subspan(loop)) {
    depth += made.op == Op::Loop ? 1 : made.op == Op::EndLoop ? -1 : 0;
    if (depth == 0 || (depth == 1 && made.op == Op::Continue)) break;
  }
  return depth != 0;
}

}  // namespace

void Lowering::lower_control(Id id) {
  switch (program_.code[id].op) {
    case Op::If: return open_branch(id);
    case Op::Else: return switch_branch();
    case Op::EndIf: return close_branch();
    case Op::Loop: return open_loop(id);
    case Op::EndLoop: return close_loop();
    case Op::Barrier: return barrier();
    default: return jump(id);
  }
}

Value Lowering::new_mask() {
  const Value mask = select_.variable(Type::Bool, false);
  code_.registers[mask.low].is_transient = true;
  return mask;
}

void Lowering::clear_waiting() {
  for (const Block& block : blocks_) {
    for (const Value& mask : {block.waiting, block.continued}) {
      if (mask) select_.assign(mask, select_.constant(Type::Bool, 0));
    }
  }
}

Label Lowering::offer_entry() {
  const Label entry = code_.new_label();
  code_.on(Path::Aside, [&] {
    code_.place(entry);
    select_.assign(active_, select_.constant(Type::Bool, 1));
    clear_waiting();
    code_.jump(entry, Path::Masked);
  });
  code_.on(Path::Masked, [&] { code_.place(entry); });
  return entry;
}

void Lowering::regroup(Label full) {
  select_.jump_if_all(active_, true, full, Path::Full);
  select_.jump_if_all(active_, false, drained());
}

Lowering::Block& Lowering::innermost_loop() {
  return *std::ranges::find(std::views::reverse(blocks_), Op::Loop, &Block::op);
}

Label Lowering::target_of(Op jump) {
  if (jump == Op::Return) return end_;
  return jump == Op::Break ? innermost_loop().end : innermost_loop().other;
}

void Lowering::open_branch(Id id) {
  const Id condition = program_.code[id].operands[0];
  const bool is_uniform = uniformity_.values[condition].is_uniform();
  Block block{Op::If, code_.new_label(), code_.new_label(), drained()};

  // The full path tests for the likely case, and for the other only if that fails.
  const bool likely = !only_jumps(program_, id);
  const Label unlikely = likely ? block.other : target_of(program_.code[id + 1].op);
  const Label entry = is_uniform ? 0 : offer_entry(), aside = code_.new_label();
  code_.on(Path::Full, [&] { jump_unless_all(condition, likely, is_uniform ? unlikely : aside); });
  if (is_uniform) {
    code_.on(Path::Masked, [&] { jump_unless_all(condition, true, block.other); });
  } else {
    code_.on(Path::Aside, [&] {
      code_.place(aside);
      jump_unless_all(condition, !likely, entry);
      code_.jump(unlikely);
    });
    block.waiting = new_mask();
    block.drained = block.other;
    code_.on(Path::Masked, [&] {
      const Value holds = value(condition);
      select_.assign(block.waiting, select_.and_not(active_, holds));
      select_.assign(active_, select_.apply(Op::And, active_, holds));
      select_.jump_if_all(active_, false, block.other);
    });
  }
  blocks_.push_back(block);
  code_.open_scope();
}

void Lowering::switch_branch() {
  Block& block = blocks_.back();
  block.has_else = true;
  code_.close_scope();
  code_.on(block.waiting ? Path::Full : Path::Both, [&] { code_.jump(block.end); });
  code_.place(block.other);
  if (block.waiting) {
    block.drained = block.end;
    code_.on(Path::Masked, [&] {
      const Value done = select_.snapshot(active_);
      select_.assign(active_, block.waiting);
      select_.assign(block.waiting, done);
      select_.jump_if_all(active_, false, block.end);
    });
  }
  code_.open_scope();
}

void Lowering::close_branch() {
  const Block block = blocks_.back();
  blocks_.pop_back();
  code_.close_scope();
  if (!block.has_else) code_.place(block.other);
  code_.place(block.end);
  if (!block.waiting) return;
  code_.on(Path::Masked, [&] {
    select_.assign(active_, select_.apply(Op::Or, active_, block.waiting));
    regroup(block.end);
  });
}

void Lowering::open_loop(Id id) {
  const Block block{Op::Loop,          code_.new_label(),
                    code_.new_label(), code_.new_label(),
                    new_mask(),        has_continue(program_, id) ? new_mask() : Value{}};
  blocks_.push_back(block);
  code_.on(Path::Masked, [&] {
    for (const Value& mask : {block.waiting, block.continued}) {
      if (mask) select_.assign(mask, select_.constant(Type::Bool, 0));
    }
  });
  code_.open_loop();
  code_.place(block.other);
}

void Lowering::close_loop() {
  const Block block = blocks_.back();
  blocks_.pop_back();
  code_.on(Path::Full, [&] { code_.jump(block.other); });
  code_.on(Path::Masked, [&] {
    code_.place(block.drained);
    if (block.continued) {
      select_.assign(active_, select_.apply(Op::Or, active_, block.continued));
      select_.assign(block.continued, select_.constant(Type::Bool, 0));
    }
    select_.jump_if_all(active_, true, block.other, Path::Full);
    select_.jump_unless_all(active_, false, block.other);
  });
  code_.close_loop();
  code_.place(block.end);
  code_.on(Path::Masked, [&] {
    select_.assign(active_, block.waiting);
    regroup(block.end);
  });
}

void Lowering::jump(Id id) {
  const Op op = program_.code[id].op;
  if (id == 0 || !only_jumps(program_, id - 1)) {
    code_.on(Path::Full, [&] { code_.jump(target_of(op)); });
  }
  code_.on(Path::Masked, [&] {
    if (op != Op::Return) {
      const Value mask = op == Op::Break ? innermost_loop().waiting : innermost_loop().continued;
      select_.assign(mask, select_.apply(Op::Or, mask, active_));
    }
    select_.assign(active_, select_.constant(Type::Bool, 0));
    code_.jump(drained());
  });
}

void Lowering::barrier() {
  if (!switches_planes_) return;
  const Label after = code_.new_label();
  code_.emit({Opcode::Yield});
  code_.place(after);
  code_.on(Path::Masked, [&] {
    select_.assign(active_, existing_units());
    clear_waiting();
    regroup(after);
  });
}

}  // namespace cubedock::lang::x86
