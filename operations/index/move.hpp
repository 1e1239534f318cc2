// The step that moves elements between the table and the dense operand.
#pragma once

#include "operation/step_list.hpp"
#include "operations/index/pairing.hpp"

namespace cubedock::operations::index {

enum class Direction : std::uint8_t {
  Gather,
  Scatter,      ///< No index may be repeated.
  ScatterLast,  ///< Each unit looks for a later repeat of its index, and gives way to that.
};

class Move {
 public:
  /// `Start` has no indices and no picked axis, so to scatter it is to copy it.
  Move(const Pairing& pairing, Operand dense, const detail::StepList& steps);

  /// The indices as the step sees them: with no axis that only repeats them.
  [[nodiscard]] const detail::View& indices() const { return indices_; }
  /// The values of `count` that are worth a try.
  [[nodiscard]] std::vector<std::uint64_t> counts() const;

  /// `indices` has the shape of those above. Each unit moves `count` vectors.
  void add_to(detail::StepList& steps, Direction direction, const detail::StepArgument& indices,
              std::uint64_t count) const;

 private:
  Operand dense_operand_;
  detail::View dense_, table_, indices_, picked_;
  /// A bit for each axis of the dense operand that they have.
  std::uint32_t table_axes_ = 0, index_axes_ = 0;
  std::uint64_t width_ = 1;
};

}  // namespace cubedock::operations::index
