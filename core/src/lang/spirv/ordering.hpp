// Barriers, and what they ask of the accesses around them.
//
// To order global memory, a barrier waits for the loads and stores in flight. So it does that only
// where a write on one side of it may meet an access on the other.
#pragma once

#include "lang/spirv/writer.hpp"

#include <optional>

namespace cubedock::lang::spirv {

/// The memory that an instruction reads or writes, if any.
[[nodiscard]] std::optional<std::uint32_t> memory_of(const ir::Instruction& instruction);

class Ordering {
 public:
  explicit Ordering(Writer& out);

  void write_barrier(ir::Id barrier) const;
  /// Whether units hand each other data through it.
  [[nodiscard]] bool is_ordered(std::uint32_t memory) const;
  /// The memory operands of a load or store. Only global memory states an `alignment`.
  [[nodiscard]] Words operands(std::uint32_t memory, bool writes, Word alignment = 0) const;

 private:
  /// The positions between which something may run, with loops taken whole.
  struct Span {
    ir::Id first = UINT32_MAX, last = 0;
  };
  struct Use {
    [[nodiscard]] bool meets_across(ir::Id barrier) const;

    Span accesses, writes;
    bool is_ordered = false;
  };

  /// Global memories that may overlap count as one.
  [[nodiscard]] std::size_t use_of(std::uint32_t memory) const;

  Writer& out_;
  std::vector<Use> uses_;
};

}  // namespace cubedock::lang::spirv
