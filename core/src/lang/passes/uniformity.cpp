#include "lang/passes/uniformity_parts.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <utility>

namespace cubedock::lang::ir {
namespace {

/// Starts from the hope that all agree, and revisits only the users of what turns out otherwise.
class UniformitySolver {
 public:
  using Kind = Pattern::Kind;

  UniformitySolver(const Program& program, std::uint32_t plane_size)
      : program_(program),
        plane_size_(plane_size),
        control_(find_control_dependence(program)),
        values_(program.code.size()),
        variables_(program.variables.size()),
        users_(program.code.size()),
        readers_(program.variables.size()),
        causes_(program.code.size()) {
    for (Id id = 0; id < program.code.size(); ++id) {
      for (const Id decider : control_.deciders[id]) users_[decider].push_back(id);
    }
    for (Id id = 0; id < program.code.size(); ++id) {
      const Instruction& made = program.code[id];
      for (const Id operand : made.operands) users_[operand].push_back(id);
      if (made.op == Op::Read) readers_[made.subject].push_back(id);
      update(id, true);
    }
    while (!pending_.empty()) update(pending_.extract(pending_.begin()).value(), false);
  }

  Uniformity result() && {
    Uniformity found{std::move(values_), {}, std::move(control_.is_scoped)};
    for (const auto& variable : variables_) found.variables.push_back(variable.value_or(Pattern{}));
    return found;
  }

  /// The condition or jump that may part the units before they reach the instruction, if that
  /// leaves fewer together than `needed`.
  [[nodiscard]] std::optional<Id> find_parting(Id id, Kind needed) const {
    const auto decider = worst_decider(id);
    if (!decider || values_[*decider].kind <= needed) return std::nullopt;
    return causes_[*decider];
  }

 private:
  void update(Id id, bool is_first) {
    const Instruction& made = program_.code[id];
    Pattern found;
    Id cause = id;
    if (made.op == Op::Read) {
      if (!variables_[made.subject]) variables_[made.subject] = fitted({Kind::Any});
      found = *variables_[made.subject];
    } else if (made.type != Type::Void || made.op == Op::If) {
      found = pattern_of(program_, id, values_, plane_size_);
    } else if (const auto decider = worst_decider(id)) {
      found = values_[*decider];
      if (program_.code[*decider].op != Op::If) cause = causes_[*decider];
    }
    found = fitted(is_first ? found : either(found, values_[id]));
    if (made.op == Op::Write) write(made, found.kind);
    if (!is_first && found == values_[id]) return;
    values_[id] = found;
    causes_[id] = cause;
    for (const Id user : users_[id]) {
      if (!is_first || user < id) pending_.insert(user);
    }
  }

  void write(const Instruction& made, Kind writers) {
    Pattern found = values_[made.operands[0]];
    found.kind = std::max(found.kind, writers);
    std::optional<Pattern>& held = variables_[made.subject];
    found = fitted(either(found, held.value_or(found)));
    if (std::exchange(held, found) == found) return;
    pending_.insert(readers_[made.subject].begin(), readers_[made.subject].end());
  }

  [[nodiscard]] std::optional<Id> worst_decider(Id id) const {
    const std::vector<Id>& deciders = control_.deciders[id];
    if (deciders.empty()) return std::nullopt;
    return std::ranges::max(deciders, {}, [&](Id decider) { return values_[decider].kind; });
  }

  /// A unit agrees with itself, and a cube may be one plane.
  [[nodiscard]] Pattern fitted(Pattern pattern) const {
    if (!pattern.is_uniform() && (plane_size_ == 1 || program_.cube_size == 1)) {
      pattern = {Kind::Plane};
    }
    if (pattern.kind == Kind::Plane && program_.cube_size <= plane_size_) pattern.kind = Kind::Cube;
    return pattern;
  }

  const Program& program_;
  std::uint32_t plane_size_;
  ControlDependence control_;
  std::vector<Pattern> values_;
  std::vector<std::optional<Pattern>> variables_;
  std::vector<std::vector<Id>> users_, readers_;
  std::vector<Id> causes_;
  std::set<Id> pending_;
};

const char* name_of_parting(Op op) {
  switch (op) {
    case Op::Break: return "the loop's exit";
    case Op::Continue: return "the continue";
    case Op::Return: return "leaving the kernel";
    default: return "the condition";
  }
}

/// Whether the line has a barrier or a cube's reduction, which begins with the work of its planes.
bool needs_cube(const Program& program, std::uint32_t line) {
  return std::ranges::any_of(program.code, [&](const Instruction& made) {
    return made.line == line &&
           (made.op == Op::Barrier || (made.op == Op::Agreed && made.bits == 1));
  });
}

}  // namespace

Uniformity find_uniformity(const Program& program, std::uint32_t plane_size) {
  return UniformitySolver{program, plane_size}.result();
}

void check_convergence(const Program& program, std::uint32_t plane_size) {
  const auto is_collective = [](const Instruction& made) { return made.op >= Op::Barrier; };
  if (std::ranges::none_of(program.code, is_collective)) return;
  const UniformitySolver solver{program, plane_size};
  for (Id id = 0; id < program.code.size(); ++id) {
    const Instruction& made = program.code[id];
    if (!is_collective(made)) continue;
    const auto parting = solver.find_parting(
        id, made.op == Op::Barrier ? Pattern::Kind::Cube : Pattern::Kind::Plane);
    if (!parting) continue;
    const Instruction& cause = program.code[*parting];
    const auto& [file, number] = program.lines[cause.line];
    refuse(program.lines[made.line],
           fmt::format("all the units of a {} together, but they may disagree on {} at {}:{}",
                       needs_cube(program, made.line)
                           ? "cube must reach a barrier or a cube's reduction"
                           : "plane must reach a plane or tile operation",
                       name_of_parting(cause.op), file, number));
  }
}

}  // namespace cubedock::lang::ir
