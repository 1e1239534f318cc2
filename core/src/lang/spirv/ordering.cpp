#include "lang/spirv/ordering.hpp"

#include <algorithm>

namespace cubedock::lang::spirv {

using ir::Id;
using ir::Op;

std::optional<std::uint32_t> memory_of(const ir::Instruction& instruction) {
  const Op op = instruction.op;
  if (op == Op::Load || op == Op::Store || op == Op::Atomic) return instruction.subject;
  if (op == Op::TileLoad || op == Op::TileStore) return instruction.bits;
  return std::nullopt;
}

bool Ordering::Use::meets_across(Id barrier) const {
  return (writes.first < barrier && barrier < accesses.last) ||
         (accesses.first < barrier && barrier < writes.last);
}

Ordering::Ordering(Writer& out) : out_(out), uses_(out.program.memories.size() + 1) {
  const std::vector<ir::Instruction>& code = out.program.code;
  // Each turn takes one instruction, or one outermost loop.
  for (Id first = 0, end = 0; first < code.size(); first = end) {
    for (int depth = 0; end == first || depth != 0; ++end) {
      depth += code[end].op == Op::Loop ? 1 : code[end].op == Op::EndLoop ? -1 : 0;
    }
    const auto widen = [&](Span& span) { span = {std::min(span.first, first), end - 1}; };
    for (Id id = first; id < end; ++id) {
      const auto memory = memory_of(code[id]);
      if (!memory || out.program.memories[*memory].space != ir::Space::Global) continue;
      Use& use = uses_[use_of(*memory)];
      widen(use.accesses);
      if (code[id].op != Op::Load && code[id].op != Op::TileLoad) widen(use.writes);
    }
  }
  for (Id id = 0; id < code.size(); ++id) {
    if (code[id].op != Op::Barrier && code[id].op != Op::PlaneBarrier) continue;
    for (Use& use : uses_) use.is_ordered |= use.meets_across(id);
  }
}

std::size_t Ordering::use_of(std::uint32_t memory) const {
  return out_.program.memories[memory].is_alone ? memory : uses_.size() - 1;
}

bool Ordering::is_ordered(std::uint32_t memory) const {
  const ir::Space space = out_.program.memories[memory].space;
  return space == ir::Space::Global ? uses_[use_of(memory)].is_ordered : space == ir::Space::Shared;
}

void Ordering::write_barrier(Id barrier) const {
  const bool is_plane = out_.program.code[barrier].op == Op::PlaneBarrier;
  if (is_plane) out_.need(Capability::GroupNonUniform);
  const bool orders_global =
      std::ranges::any_of(uses_, [&](const Use& use) { return use.meets_across(barrier); });
  const Result scope = out_.word(is_plane ? Scope::Subgroup : Scope::Workgroup);
  const Result semantics =
      out_.word(acquire_release | workgroup_memory | (orders_global ? uniform_memory : 0));
  if (is_plane && out_.has(sdk::spirv_lockstep)) {
    return out_.act(Opcode::MemoryBarrier, scope, semantics);
  }
  out_.act(Opcode::ControlBarrier, scope, scope, semantics);
}

Words Ordering::operands(std::uint32_t memory, bool writes, Word alignment) const {
  Words words = alignment != 0 ? Words{aligned_access, alignment} : Words{no_bits};
  if (is_ordered(memory) && out_.has(sdk::spirv_memory_model)) {
    words[0] |= non_private | (writes ? make_available : make_visible);
    words.push_back(out_.word(Scope::Workgroup).id);
  }
  return words;
}

}  // namespace cubedock::lang::spirv
