#include "lang/passes/passes.hpp"

#include <algorithm>
#include <numeric>
#include <set>

namespace cubedock::lang::ir {
namespace {

/// Each load that is brought forward holds registers for longer.
constexpr std::uint32_t max_gathered_bytes = 96;

/// Straight code, in which some loads and what they need are to come first.
struct Stretch {
  Id start = 0;
  std::uint32_t bytes = 0;
  std::set<std::uint32_t> stored{};   ///< Memories
  std::set<std::uint32_t> written{};  ///< Variables
};

bool may_alias(const Program& program, std::uint32_t a, std::uint32_t b) {
  const auto is_apart = [&](std::uint32_t index) {
    return program.memories[index].is_alone || program.memories[index].space != Space::Global;
  };
  return a == b || !(is_apart(a) || is_apart(b));
}

}  // namespace

void gather_loads(Program& program) {
  const auto count = static_cast<Id>(program.code.size());
  std::vector<Id> order(count);
  std::iota(order.begin(), order.end(), 0);
  // What is free depends on no access of its stretch.
  std::vector<bool> is_free(count), is_early(count);
  Stretch stretch;
  const auto end_stretch = [&](Id end) {
    for (Id id = end; id-- > stretch.start;) {
      if (!is_early[id]) continue;
      for (const Id operand : program.code[id].operands) is_early[operand] = true;
    }
    std::stable_partition(order.begin() + stretch.start, order.begin() + end,
                          [&](Id id) { return is_early[id]; });
    stretch = {end};
  };

  for (Id id = 0; id < count; ++id) {
    const Instruction& next = program.code[id];
    const bool has_free_operands = std::ranges::all_of(
        next.operands, [&](Id operand) { return operand < stretch.start || is_free[operand]; });
    is_free[id] = is_pure(next.op) ? has_free_operands
                                   : next.op == Op::Read && !stretch.written.contains(next.subject);
    if (next.op == Op::Store) stretch.stored.insert(next.subject);
    if (next.op == Op::Write) stretch.written.insert(next.subject);
    if (next.op == Op::Part) is_early[id] = is_early[next.operands[0]];
    if (next.op == Op::Atomic || next.op >= Op::If) end_stretch(id + 1);
    if (next.op != Op::Load || program.memories[next.subject].space != Space::Global) continue;

    const auto is_in_the_way = [&](std::uint32_t memory) {
      return may_alias(program, memory, next.subject);
    };
    if (!has_free_operands || stretch.bytes >= max_gathered_bytes ||
        std::ranges::any_of(stretch.stored, is_in_the_way)) {
      end_stretch(id);
    }
    is_early[id] = true;
    stretch.bytes += std::max<std::uint32_t>(next.size, 4);
  }
  end_stretch(count);

  std::vector<Id> renamed(count);
  std::vector<Instruction> code;
  for (const Id id : order) {
    renamed[id] = static_cast<Id>(code.size());
    for (Id& operand : code.emplace_back(program.code[id]).operands) operand = renamed[operand];
  }
  program.code = std::move(code);
}

}  // namespace cubedock::lang::ir
