#include "lang/ptx/writer.hpp"

#include "support/arithmetic.hpp"

#include <cubedock/sdk/ptx.hpp>

#include <fmt/ranges.h>

#include <algorithm>

namespace cubedock::lang::ptx {

using ir::Id;
using ir::Op;
using ir::Type;

namespace {

constexpr std::array register_prefixes{"", "p", "r", "rd", "f", "fd"};

std::string literal_of(const ir::Instruction& constant) {
  if (constant.type == Type::F32) return fmt::format("0f{:08X}", constant.bits);
  if (constant.type == Type::F64) return fmt::format("0d{:016X}", constant.bits);
  if (constant.type == Type::I64) return fmt::format("{:#x}", constant.bits);
  return fmt::to_string(static_cast<std::int64_t>(constant.bits));
}

/// Left to itself, the assembler saves registers beside tiles by running loads one at a time.
std::string register_hint(const ir::Program& program) {
  const auto sums = std::ranges::count(program.tiles, ir::TileRole::Sum, &ir::TileType::role);
  if (sums == 0) return {};
  // A factor that is loaded outside all loops may be held throughout.
  std::int64_t held = 0, depth = 0;
  for (const ir::Instruction& instruction : program.code) {
    if (instruction.op == ir::Op::Loop) ++depth;
    if (instruction.op == ir::Op::EndLoop) --depth;
    if (instruction.op == ir::Op::TileLoad && depth == 0 &&
        program.tiles[instruction.subject].role != ir::TileRole::Sum) {
      ++held;
    }
  }
  // Each quarter of a multiprocessor has 512 registers a lane, for whole planes.
  const std::int64_t units = 128 * (512 / (8 * sums + 4 * held + 64));
  return fmt::format(".minnctapersm {}\n",
                     std::clamp<std::int64_t>(units / program.cube_size, 1, 16));
}

}  // namespace

std::string suffix(Type type, As as) {
  if (type == Type::Bool) return "pred";
  const char kind = as == As::Bits ? 'b' : is_float(type) ? 'f' : as == As::Signed ? 's' : 'u';
  return fmt::format("{}{}", kind, 8 * size_of(type));
}

Writer::Writer(const ir::Program& source, const KernelTarget& target)
    : program(source), level(target.level) {
  for (const ir::Instruction& instruction : program.code) {
    const bool is_literal = instruction.op == Op::Constant && instruction.type != Type::Bool;
    names_.push_back(is_literal ? literal_of(instruction) : fresh(instruction.type));
  }
  for (const Type type : program.variables) variables_.push_back(fresh(type));
  for (const ir::Memory& memory : program.memories) {
    const std::size_t index = bases_.size();
    const std::string& base =
        bases_.emplace_back(fresh(memory.space == ir::Space::Global ? Type::I64 : Type::I32));
    if (memory.space == ir::Space::Global) {
      put("ld.param.u64 {}, [buffer{}]", base, index);
      put("cvta.to.global.u64 {0}, {0}", base);
    } else if (memory.space == ir::Space::Local) {
      put(".local .align 16 .b8 array{}[{}]", index, memory.size);
      put("mov.u32 {}, array{}", base, index);
    } else {
      put("mov.u32 {}, arrays", base);
      put("add.u32 {0}, {0}, {1}", base, shared_size_);
      shared_size_ += cubedock::detail::align_up(memory.size, 16);
    }
  }
}

std::string Writer::fresh(Type type) {
  const auto kind = static_cast<std::size_t>(type);
  return fmt::format("%{}{}", register_prefixes.at(kind), counts_.at(kind)++);
}

std::string Writer::in_register(Id value) {
  if (names_[value].starts_with('%')) return names_[value];
  std::string copy = fresh(program.type_of(value));
  put("mov.{} {}, {}", suffix(program.type_of(value), As::Bits), copy, names_[value]);
  return copy;
}

std::string Writer::address(std::uint32_t memory, Id index, const std::string& more) {
  const std::int64_t element_size = program.memories[memory].element_size;
  // An index is small where it is used, so a small term can leave its sum without wrapping.
  std::int64_t term = 0;
  if (const ir::Instruction& sum = program.code[index]; sum.op == Op::Add) {
    const ir::Instruction& last = program.code[sum.operands[1]];
    const auto value = static_cast<std::int64_t>(last.bits);
    if (last.op == Op::Constant && value > -(1 << 20) && value < 1 << 20) {
      term = value;
      index = sum.operands[0];
    }
  }

  const bool is_global = program.memories[memory].space == ir::Space::Global;
  const std::string result = fresh(is_global ? Type::I64 : Type::I32);
  const char* narrow = is_global ? "wide.s32" : "lo.s32";
  put("mad.{} {}, {}, {}, {}", program.type_of(index) == Type::I64 ? "lo.s64" : narrow, result,
      names_[index], element_size, bases_[memory]);
  if (!more.empty()) put("mad.{0} {1}, {2}, {3}, {1}", narrow, result, more, element_size);
  return fmt::format("{}+{}", result, term * element_size);
}

std::string_view Writer::space(std::uint32_t memory) const {
  return std::array{"global", "shared", "local"}.at(
      static_cast<std::size_t>(program.memories[memory].space));
}

Generated Writer::finish() const {
  std::vector<std::string> arguments;
  for (const ir::Memory& memory : program.memories) {
    if (memory.space != ir::Space::Global) break;
    arguments.push_back(fmt::format(".param .u64 buffer{}", arguments.size()));
  }
  for (std::size_t index = 0; index < program.parameters.size(); ++index) {
    arguments.push_back(
        fmt::format(".param .{} scalar{}", suffix(program.parameters[index].type), index));
  }
  std::string registers;
  for (const Type type : {Type::Bool, Type::I32, Type::I64, Type::F32, Type::F64}) {
    const auto kind = static_cast<std::size_t>(type);
    registers +=
        fmt::format("  .reg .{} %{}<{}>;\n", suffix(type, is_float(type) ? As::Signed : As::Bits),
                    register_prefixes.at(kind), counts_.at(kind) + 1);
  }
  // Later cards compile the code of sm_80 or sm_90.
  return {fmt::format("{}.version 7.8\n.target sm_{}\n.address_size 64\n\n"
                      ".extern .shared .align 16 .b8 arrays[];\n\n"
                      ".visible .entry {}(\n  {})\n.maxntid {}\n{}{{\n{}\n{}  ret;\n}}\n",
                      starts_early() ? sdk::ptx_early_start_mark : "",
                      std::min(level, starts_early() ? 90U : 80U), program.name,
                      fmt::join(arguments, ",\n  "), program.cube_size, register_hint(program),
                      registers, body_),
          shared_size_};
}

}  // namespace cubedock::lang::ptx
