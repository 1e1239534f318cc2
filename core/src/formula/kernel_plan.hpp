// What a formula's kernel is generated from.
#pragma once

#include "formula/walk.hpp"

#include <memory>
#include <optional>
#include <string>

namespace cubedock::formula {

struct OperandPlan {
  AxisSet axes;  ///< Its tensor has these, in order.
  bool varies = false;
  Staging staging = Staging::None;
  lang::Vectors vectors = lang::Vectors::Plain;
};

/// All that a kernel's code depends on, beside the types and strides of its arguments.
///
/// Those are the four of `WalkShapes`, the operands, the `Number` nodes, and where rows are split,
/// a tensor [value, part, row] of states for each of `all_dtypes` that one has.
struct KernelPlan {
  std::shared_ptr<const Formula> formula;
  WalkPlan walk;
  std::vector<OperandPlan> operands;
  std::size_t pacer = 0;  ///< Of the operands.
  bool has_long_rows = false;
  /// The last pass tells the cache not to keep what it moves, so that other rows stay there.
  bool is_streamed = false;
  /// Where rows are split: the one pass that it makes. The last writes the results that vary along
  /// a row, and one more writes the others.
  std::optional<std::size_t> pass{};

  [[nodiscard]] Accumulation accumulation(const Node& node) const;
  /// The types of the values of all the reductions' states, in order.
  [[nodiscard]] std::vector<DType> state_types() const;
  /// Equal for equal plans.
  [[nodiscard]] std::string identity() const;
};

}  // namespace cubedock::formula
