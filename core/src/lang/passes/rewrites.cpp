#include "lang/passes/passes.hpp"

#include <fmt/format.h>

#include <map>
#include <utility>

namespace cubedock::lang::ir {

void rewrite(Program& program,
             const std::function<std::optional<Id>(Builder&, Id, const Instruction&)>& replace) {
  Builder builder;
  builder.program = program;
  builder.program.code.clear();
  std::vector<Id> renamed;
  for (Instruction instruction : program.code) {
    for (Id& operand : instruction.operands) operand = renamed[operand];
    builder.line = instruction.line;
    const auto replaced = replace(builder, static_cast<Id>(renamed.size()), instruction);
    renamed.push_back(replaced ? *replaced : builder.emit(instruction));
  }
  program = builder.finish();
}

void promote_local_arrays(Program& program) {
  const auto is_access = [](Op op) { return op == Op::Load || op == Op::Store; };
  std::vector<bool> is_promoted;
  for (const Memory& memory : program.memories) is_promoted.push_back(memory.space == Space::Local);
  for (const Instruction& access : program.code) {
    if (is_access(access.op) && program.code[access.operands[1]].op != Op::Constant) {
      is_promoted[access.subject] = false;
    }
  }

  std::map<std::pair<std::uint32_t, std::uint64_t>, std::uint32_t> variables;
  rewrite(program, [&](Builder& builder, Id, const Instruction& access) -> std::optional<Id> {
    if (!is_access(access.op) || !is_promoted[access.subject]) return std::nullopt;
    const Id condition = access.operands[0];
    const Type type = access.op == Op::Load ? access.type : builder.type_of(access.operands[2]);
    if (builder.known(condition) == 0) return builder.integer(type, 0);
    const auto [entry, is_new] =
        variables.try_emplace({access.subject, builder.program.code[access.operands[1]].bits});
    if (is_new) entry->second = builder.add_variable(type);
    const Id held = builder.read(entry->second);
    if (access.op == Op::Load) return builder.select(condition, held, builder.integer(type, 0));
    builder.write(entry->second, builder.select(condition, access.operands[2], held));
    return held;
  });
}

void fuse_products(Program& program) {
  std::vector<int> uses(program.code.size());
  for (const Instruction& instruction : program.code) {
    for (const Id operand : instruction.operands) ++uses[operand];
  }
  rewrite(program, [&](Builder& builder, Id id, const Instruction& sum) -> std::optional<Id> {
    if (!is_float(sum.type) || (sum.op != Op::Add && sum.op != Op::Subtract)) return std::nullopt;
    for (const std::size_t side : {1, 0}) {
      const Id original = program.code[id].operands[side];
      if (program.code[original].op != Op::Multiply || uses[original] != 1) continue;
      auto operands = builder.program.code[sum.operands[side]].operands;
      operands.push_back(sum.operands[1 - side]);
      if (Id& subtracted = operands[side == 1 ? 0 : 2]; sum.op == Op::Subtract) {
        subtracted = builder.apply(Op::Negate, subtracted);
      }
      return builder.emit({Op::MultiplyAdd, sum.type, operands});
    }
    return std::nullopt;
  });
}

std::vector<Parameter> limit_arguments(Program& program, std::uint64_t limit) {
  std::uint64_t buffers = 0, scalars = 0;
  for (const Memory& memory : program.memories) buffers += memory.space == Space::Global ? 8 : 0;
  for (const Parameter& parameter : program.parameters) scalars += size_of(parameter.type);
  if (limit == 0 || buffers + scalars <= limit) return {};
  if (buffers + 8 > limit) {
    refuse(program.lines.front(), fmt::format("the kernel uses {} tensors, and the device takes {}",
                                              buffers / 8, limit / 8 - 1));
  }

  std::size_t kept = 0;
  for (std::uint64_t size = buffers + 8;
       (size += size_of(program.parameters[kept].type)) <= limit;) {
    ++kept;
  }
  std::vector<Parameter> moved(program.parameters.begin() + static_cast<std::ptrdiff_t>(kept),
                               program.parameters.end());
  const auto memory = static_cast<std::uint32_t>(program.memories.size());
  program.memories.push_back(
      {.element_size = 8, .is_alone = true, .source = {Source::Kind::Overflow}});
  rewrite(program, [&](Builder& builder, Id, const Instruction& scalar) -> std::optional<Id> {
    if (scalar.op != Op::Parameter || scalar.subject < kept) return std::nullopt;
    const Id slot = builder.integer(Type::I32, static_cast<std::int64_t>(scalar.subject - kept));
    return builder.emit({Op::Load,
                         scalar.type,
                         {builder.truth(true), slot},
                         memory,
                         static_cast<std::uint8_t>(size_of(scalar.type))});
  });
  remove_unused(program);
  return moved;
}

}  // namespace cubedock::lang::ir
