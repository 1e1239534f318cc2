#include "lang/passes/uniformity_parts.hpp"

#include <algorithm>
#include <utility>

namespace cubedock::lang::ir {
namespace {

class DependenceFinder {
 public:
  explicit DependenceFinder(const Program& program)
      : code_(program.code), ends_(code_.size()), variables_(program.variables.size()) {
    found_.deciders.resize(code_.size());
    found_.is_scoped.resize(variables_.size());
    survey();
  }

  ControlDependence run() && {
    for (Id id = 0; id < code_.size(); ++id) visit(id);
    return std::move(found_);
  }

 private:
  struct Accesses {
    std::optional<Id> first{};
    Id last = 0, last_read = 0;
    std::size_t depth = 0;  ///< Of the block that holds them all.
  };

  struct Open {
    Id start = 0;
    std::optional<Id> other_returns{};  ///< Those before an If, and then those of its first branch.
    std::optional<Id> last_continue{};
  };

  /// Finds where each block ends, and where each variable is accessed.
  void survey() {
    std::vector<Id> starts;
    for (Id id = 0; id < code_.size(); ++id) {
      const Op op = code_[id].op;
      if (op == Op::Else || op == Op::EndIf || op == Op::EndLoop) {
        ends_[starts.back()] = id;
        starts.pop_back();
      }
      if (op == Op::If || op == Op::Else || op == Op::Loop) starts.push_back(id);
      if (op != Op::Read && op != Op::Write) continue;
      Accesses& accesses = variables_[code_[id].subject];
      if (!accesses.first) accesses.first = id;
      accesses.last = id;
      if (op == Op::Read) accesses.last_read = id;
    }
  }

  void visit(Id id) {
    const Op op = code_[id].op;
    if (op == Op::If) open_.push_back({id, returns_});
    if (op == Op::Else) std::swap(returns_, open_.back().other_returns);
    if (op == Op::Loop) {
      // A return in one turn comes before all of the next.
      open_.push_back({id});
      depend(ends_[id], std::exchange(returns_, ends_[id]));
    }
    if (op == Op::EndIf || op == Op::EndLoop) {
      depend(id, open_.back().other_returns);
      depend(id, std::exchange(returns_, id));
      open_.pop_back();
    }
    if (op == Op::Break || op == Op::Continue) visit_jump(id);
    if (op == Op::Write) visit_write(id);
    if (op >= Op::Return) {
      for (const Open& block : open_) {
        depend(id, block.start);
        depend(id, block.last_continue);
      }
      depend(id, returns_);
    }
    if (op == Op::Return) returns_ = id;
  }

  void visit_jump(Id id) {
    auto block = open_.rbegin();
    for (; code_[block->start].op != Op::Loop; ++block) depend(id, block->start);
    depend(id, block->last_continue);
    if (code_[id].op == Op::Break) depend(block->start, id);
    if (code_[id].op == Op::Continue) block->last_continue = id;
  }

  /// Units that are outside the variable's block write it before they next read it.
  void visit_write(Id id) {
    Accesses& accesses = variables_[code_[id].subject];
    if (accesses.first == id && (open_.empty() || accesses.last < end_of_block(id))) {
      found_.is_scoped[code_[id].subject] = true;
      accesses.depth = open_.size();
    }
    bool is_in_loop = false;
    for (const Open& block : std::span{open_}.subspan(accesses.depth)) {
      const bool is_loop = code_[block.start].op == Op::Loop;
      // A loop's counter is nothing to the units that have left it.
      if (!is_loop || is_in_loop || accesses.last_read > ends_[block.start]) {
        depend(id, block.start);
      }
      depend(id, block.last_continue);
      is_in_loop |= is_loop;
    }
  }

  [[nodiscard]] Id end_of_block(Id inside) const {
    const Id end = ends_[open_.back().start];
    return end > inside ? end : ends_[end];
  }

  void depend(Id id, std::optional<Id> decider) {
    if (decider) found_.deciders[id].push_back(*decider);
  }

  const std::vector<Instruction>& code_;
  std::vector<Id> ends_;
  std::vector<Accesses> variables_;
  std::vector<Open> open_;
  std::optional<Id> returns_;  ///< Stands for all that can come before this point.
  ControlDependence found_;
};

}  // namespace

ControlDependence find_control_dependence(const Program& program) {
  return DependenceFinder{program}.run();
}

}  // namespace cubedock::lang::ir
