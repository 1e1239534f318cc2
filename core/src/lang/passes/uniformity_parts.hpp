// The two halves of the uniformity analysis: one for control, and one for values.
#pragma once

#include "lang/passes/uniformity.hpp"

#include <span>

namespace cubedock::lang::ir {

struct ControlDependence {
  /// For a Write, a jump, or what units do together: the instructions that decide which units take
  /// part. A Loop stands for its breaks, and an EndIf or EndLoop for the returns before it.
  std::vector<std::vector<Id>> deciders;
  std::vector<bool> is_scoped;  ///< As in `Uniformity`.
};

[[nodiscard]] ControlDependence find_control_dependence(const Program& program);

/// Of an instruction's value, from those of its operands. It is not for a Read.
[[nodiscard]] Pattern pattern_of(const Program& program, Id id, std::span<const Pattern> values,
                                 std::uint32_t plane_size);

/// Of a value that is, for a whole cube, one of the two.
[[nodiscard]] Pattern either(const Pattern& a, const Pattern& b);

}  // namespace cubedock::lang::ir
