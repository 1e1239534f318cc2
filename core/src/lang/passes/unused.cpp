#include "lang/passes/passes.hpp"

#include <algorithm>
#include <map>
#include <numeric>
#include <utility>

namespace cubedock::lang::ir {
namespace {

/// The lists of a program that an instruction can name.
enum class Table : std::uint8_t { Memories, Parameters, Variables, Tiles };

/// Calls `visit(table, index, writes)`, which may change the index, for each entry that it names.
template <class Visit>
void for_each_entry(Instruction& instruction, const Visit& visit) {
  const Op op = instruction.op;
  auto low = static_cast<std::uint32_t>(instruction.bits);
  auto high = static_cast<std::uint32_t>(instruction.bits >> 32);
  if (op == Op::Parameter) visit(Table::Parameters, instruction.subject, false);
  if (op == Op::Read || op == Op::Write)
    visit(Table::Variables, instruction.subject, op == Op::Write);
  if (op == Op::Load || op == Op::Store || op == Op::Atomic) {
    visit(Table::Memories, instruction.subject, op != Op::Load);
  }
  if (op < Op::TileFill) return;
  visit(Table::Tiles, instruction.subject, op != Op::TileStore);
  if (op == Op::TileLoad || op == Op::TileStore) visit(Table::Memories, low, op == Op::TileStore);
  if (op == Op::TileMultiply) {
    visit(Table::Tiles, low, false);
    visit(Table::Tiles, high, false);
  }
  instruction.bits = std::uint64_t{high} << 32 | low;
}

bool has_effect(const Program& program, const Instruction& instruction) {
  const Op op = instruction.op;
  return op == Op::Atomic || op == Op::Return || op == Op::Barrier || op == Op::PlaneBarrier ||
         op == Op::TileStore ||
         (op == Op::Store && program.memories[instruction.subject].space != Space::Local);
}

/// An instruction needs its operands, the block around it, and the writers of what it reads. A
/// block's start needs its other markers and its jumps.
std::vector<bool> find_needed(Program& program) {
  const std::size_t count = program.code.size();
  std::vector<std::vector<Id>> needs(count);
  std::map<std::pair<Table, std::uint32_t>, std::vector<Id>> writers;
  std::vector<Id> blocks, loops, pending;
  for (Id id = 0; id < count; ++id) {
    Instruction& instruction = program.code[id];
    const Op op = instruction.op;
    needs[id].assign(instruction.operands.begin(), instruction.operands.end());
    if (!blocks.empty()) needs[id].push_back(blocks.back());
    if (op == Op::Break || op == Op::Continue) needs[loops.back()].push_back(id);
    if (op == Op::Else || op == Op::EndIf || op == Op::EndLoop) needs[blocks.back()].push_back(id);
    if (op == Op::Part) needs[instruction.operands[0]].push_back(id);
    if (op == Op::If || op == Op::Loop) blocks.push_back(id);
    if (op == Op::EndIf || op == Op::EndLoop) blocks.pop_back();
    if (op == Op::Loop) loops.push_back(id);
    if (op == Op::EndLoop) loops.pop_back();
    if (has_effect(program, instruction)) pending.push_back(id);
    for_each_entry(instruction, [&](Table table, std::uint32_t index, bool writes) {
      if (writes) writers[{table, index}].push_back(id);
    });
  }

  std::vector<bool> is_needed(count);
  while (!pending.empty()) {
    const Id id = pending.back();
    pending.pop_back();
    if (is_needed[id]) continue;
    is_needed[id] = true;
    pending.insert(pending.end(), needs[id].begin(), needs[id].end());
    for_each_entry(program.code[id], [&](Table table, std::uint32_t index, bool writes) {
      if (writes) return;
      const std::vector<Id> found = std::exchange(writers[{table, index}], {});
      pending.insert(pending.end(), found.begin(), found.end());
    });
  }
  return is_needed;
}

/// Keeps the entries that are named, in the order of their `rank`.
template <class Entry, class Rank>
void compact(Program& program, Table table, std::vector<Entry>& entries, const Rank& rank) {
  const auto for_each_index = [&](const auto& visit) {
    for (Instruction& instruction : program.code) {
      for_each_entry(instruction, [&](Table other, std::uint32_t& index, bool) {
        if (other == table) visit(index);
      });
    }
  };
  std::map<std::pair<int, std::uint32_t>, std::uint32_t> renamed;
  for_each_index([&](std::uint32_t index) { renamed[{rank(entries[index]), index}]; });
  std::vector<Entry> kept;
  for (auto& [old, index] : renamed) {
    index = static_cast<std::uint32_t>(kept.size());
    kept.push_back(entries[old.second]);
  }
  for_each_index([&](std::uint32_t& index) { index = renamed[{rank(entries[index]), index}]; });
  entries = std::move(kept);
}

}  // namespace

void remove_unused(Program& program) {
  const std::vector<bool> is_needed = find_needed(program);
  std::vector<Instruction> kept;
  std::vector<Id> renamed;
  for (Instruction& instruction : program.code) {
    renamed.push_back(static_cast<Id>(kept.size()));
    if (!is_needed[renamed.size() - 1]) continue;
    for (Id& operand : instruction.operands) operand = renamed[operand];
    for_each_entry(instruction, [&](Table table, std::uint32_t index, bool writes) {
      if (table == Table::Memories && writes) program.memories[index].is_written = true;
    });
    kept.push_back(std::move(instruction));
  }
  program.code = std::move(kept);

  const auto as_they_are = [](const auto&) { return 0; };
  compact(program, Table::Memories, program.memories,
          [](const Memory& memory) { return static_cast<int>(memory.space); });
  compact(program, Table::Parameters, program.parameters,
          [](const Parameter& parameter) { return -static_cast<int>(size_of(parameter.type)); });
  compact(program, Table::Variables, program.variables, as_they_are);
  compact(program, Table::Tiles, program.tiles, as_they_are);
}

}  // namespace cubedock::lang::ir
