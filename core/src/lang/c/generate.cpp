// Text that is both C and C++, over the macros of a plugin's prelude. docs/plugins.md lists them.
#include "lang/c/expressions.hpp"
#include "lang/targets.hpp"
#include "support/fail.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <utility>

namespace cubedock::lang::c {

using ir::Id;
using ir::Op;
using ir::Space;
using ir::Type;

namespace {

/// One memory is accessed in several widths, and two of different types may overlap.
constexpr std::string_view word_types = R"(
typedef uchar __attribute__((may_alias)) word8;
typedef ushort __attribute__((may_alias)) word16;
typedef uint __attribute__((may_alias)) word32;
typedef ulong __attribute__((may_alias)) word64;
typedef struct __attribute__((may_alias, aligned(8))) word32x2 { word32 at[2]; } word32x2;
typedef struct __attribute__((may_alias, aligned(16))) word32x4 { word32 at[4]; } word32x4;
typedef struct __attribute__((may_alias, aligned(16))) word64x2 { word64 at[2]; } word64x2;
)";

/// A statement for each instruction.
class Statements {
 public:
  explicit Statements(const ir::Program& program) : program_(program) {
    declare_arrays_and_variables();
    for (Id id = 0; id < program.code.size(); ++id) write(id);
  }

  std::string text;

 private:
  template <class... Arguments>
  void put(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
    const std::string line = fmt::format(format, std::forward<Arguments>(arguments)...);
    if (line.starts_with('}')) --depth_;
    text.append(2 * depth_, ' ').append(line).append("\n");
    if (line.ends_with('{')) ++depth_;
  }

  void define(Id id, const std::string& value) {
    put("const {} v{} = {};", name_of(program_.type_of(id)), id, value);
  }

  void declare_arrays_and_variables() {
    for (std::size_t index = 0; index < program_.memories.size(); ++index) {
      const ir::Memory& memory = program_.memories[index];
      if (memory.space == Space::Global) continue;
      const bool is_shared = memory.space == Space::Shared;
      put("{}word{} memory{}[{}]{};", is_shared ? "SHARED_ARRAY " : "", 8 * memory.element_size,
          index, std::max<std::uint64_t>(memory.size / memory.element_size, 1),
          is_shared ? " __attribute__((aligned(16)))" : "");
    }
    for (std::size_t index = 0; index < program_.variables.size(); ++index) {
      put("{} variable{} = 0;", name_of(program_.variables[index]), index);
    }
  }

  void write(Id id) {
    const ir::Instruction& instruction = program_.code[id];
    switch (instruction.op) {
      case Op::Constant: return;
      case Op::Load: return load(id);
      case Op::Part: return define(id, part(instruction.operands[0], instruction.subject));
      case Op::Store: return store(id);
      case Op::Atomic: return atomic(id);
      case Op::Write: return put("variable{} = {};", instruction.subject, given(instruction, 0));
      case Op::If: return put("if ({}) {{", given(instruction, 0));
      case Op::Else: return put("}} else {{");
      case Op::Loop: return put("for (;;) {{");
      case Op::EndIf:
      case Op::EndLoop: return put("}}");
      case Op::Break: return put("break;");
      case Op::Continue: return put("continue;");
      case Op::Return: return put("return;");
      case Op::Barrier: return put("BARRIER();");
      case Op::PlaneBarrier: return put("PLANE_BARRIER();");
      default: return define(id, expression(program_, instruction));
    }
  }

  void load(Id id) {
    const ir::Instruction& access = program_.code[id];
    if (access.size <= size_of(access.type)) {
      const std::string word = place(access, access.type);
      return define(id, guarded(access, from_word(access.type, word)));
    }
    put("{} words{} = {{{{0}}}};", word_type(access, access.type), id);
    put("{}words{} = {};", guard(access), id, place(access, access.type));
    define(id, part(id, 0));
  }

  [[nodiscard]] std::string part(Id load, std::uint32_t index) const {
    return from_word(program_.type_of(load), fmt::format("words{}.at[{}]", load, index));
  }

  void store(Id id) {
    const ir::Instruction& access = program_.code[id];
    const Type type = program_.type_of(access.operands[2]);
    std::vector<std::string> words;
    for (std::size_t i = 2; i < access.operands.size(); ++i) {
      words.push_back(as_word(type, given(access, i)));
    }
    if (words.size() == 1) {
      const std::string cut = access.size < 4 ? "(" + word_type(access, type) + ")" : "";
      return put("{}{} = {}{};", guard(access), place(access, type), cut, words[0]);
    }
    put("const {} words{} = {{{{{}}}}};", word_type(access, type), id, fmt::join(words, ", "));
    put("{}{} = words{};", guard(access), place(access, type), id);
  }

  void atomic(Id id) {
    using enum ir::AtomicOp;
    constexpr std::array names{"add", "min", "max", "min", "max", "and", "or", "xor", "xchg"};
    const ir::Instruction& access = program_.code[id];
    const auto op = static_cast<ir::AtomicOp>(access.bits);
    const std::string_view type =
        op == Minimum || op == Maximum ? signed_name_of(access.type) : name_of(access.type);
    const std::string cell = pointer(access, type);
    const std::string call =
        op == CompareExchange
            ? fmt::format("COMPARE_EXCHANGE({}, {}, {})", cell, given(access, 3), given(access, 2))
            : fmt::format("ATOMIC({}, {}, ({}){})", names.at(access.bits), cell, type,
                          given(access, 2));
    define(id, guarded(access, call));
  }

  [[nodiscard]] std::string given(const ir::Instruction& instruction, std::size_t index) const {
    return operand(program_, instruction.operands[index]);
  }

  /// These two put an access's condition before a statement, and around an expression.
  [[nodiscard]] std::string guard(const ir::Instruction& access) const {
    const std::string condition = given(access, 0);
    return condition == "true" ? "" : "if (" + condition + ") ";
  }
  [[nodiscard]] std::string guarded(const ir::Instruction& access, const std::string& value) const {
    return guard(access).empty() ? value : fmt::format("{} ? {} : 0", given(access, 0), value);
  }

  /// What an access of values of that type moves.
  [[nodiscard]] static std::string word_type(const ir::Instruction& access, Type type) {
    if (access.size <= size_of(type)) return fmt::format("word{}", 8 * access.size);
    return fmt::format("word{}x{}", 8 * size_of(type), access.size / size_of(type));
  }

  [[nodiscard]] std::string index(const ir::Instruction& access) const {
    // An index is small where it is used, so a small term can leave its sum without wrapping. The
    // compiler cannot know that, and would compute each address anew.
    const ir::Instruction& sum = program_.code[access.operands[1]];
    if (sum.op == Op::Add && sum.type == Type::I32) {
      const ir::Instruction& last = program_.code[sum.operands[1]];
      const auto term = static_cast<std::int64_t>(last.bits);
      if (last.op == Op::Constant && term > -(1 << 20) && term < 1 << 20) {
        return fmt::format("(long)(int){} + {}", given(sum, 0), term);
      }
    }
    return given(access, 1);
  }

  [[nodiscard]] std::string pointer(const ir::Instruction& access, std::string_view type) const {
    const ir::Memory& memory = program_.memories[access.subject];
    return fmt::format("({} {}{}*)&memory{}[{}]",
                       memory.space == Space::Global ? "GLOBAL" : "SHARED",
                       memory.is_written ? "" : "const ", type, access.subject, index(access));
  }

  [[nodiscard]] std::string place(const ir::Instruction& access, Type type) const {
    if (access.size == program_.memories[access.subject].element_size) {
      return fmt::format("memory{}[{}]", access.subject, index(access));
    }
    return "*" + pointer(access, word_type(access, type));
  }

  const ir::Program& program_;
  std::size_t depth_ = 1;
};

std::vector<std::string> parameters_of(const ir::Program& program) {
  std::vector<std::string> parameters;
  for (const ir::Memory& memory : program.memories) {
    if (memory.space != Space::Global) break;
    // A compiler may move a restricted pointer's accesses past a barrier, so none is written.
    const bool is_constant = memory.is_alone && !memory.is_written;
    parameters.push_back(fmt::format("GLOBAL {}word{}* {}memory{}",
                                     memory.is_written ? "" : "const ", 8 * memory.element_size,
                                     is_constant ? "__restrict__ " : "", parameters.size()));
  }
  for (std::size_t index = 0; index < program.parameters.size(); ++index) {
    parameters.push_back(
        fmt::format("{} scalar{}", name_of(program.parameters[index].type), index));
  }
  if (parameters.empty()) parameters.emplace_back("void");
  return parameters;
}

}  // namespace
}  // namespace cubedock::lang::c

namespace cubedock::lang {

Generated generate_c(const ir::Program& program, const KernelTarget& target) {
  if (!program.tiles.empty()) {
    cubedock::detail::fail(ErrorCode::Unsupported,
                           "the device declares tiles, which the target 'c' does not have");
  }
  return {fmt::format("{}\n{}\nKERNEL({}) {}(\n    {}) {{\n{}}}\n", target.prelude, c::word_types,
                      program.cube_size, program.name,
                      fmt::join(c::parameters_of(program), ",\n    "),
                      c::Statements{program}.text)};
}

}  // namespace cubedock::lang
