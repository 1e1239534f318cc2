// The axes that a formula's kernel runs over.
#pragma once

#include "execution/tensors/view.hpp"
#include "formula/formula.hpp"

#include <bitset>
#include <optional>
#include <vector>

namespace cubedock::formula {

using detail::View;
using AxisSet = std::bitset<max_rank>;

/// A run of a space's axes.
struct AxisRange {
  std::size_t begin = 0, end = 0;

  [[nodiscard]] std::size_t size() const { return end - begin; }
  [[nodiscard]] bool has(std::size_t axis) const { return begin <= axis && axis < end; }
};

/// The axis of the least stride, of those that a view moves along. Its rank if there is none.
[[nodiscard]] std::size_t fastest_axis(const View& view);

/// A call's axes, merged where they can be and in the order of memory. None has an extent of 1.
struct Space {
  /// `operands` have the rank of `shape`, and an extent of 1 where they are repeated. `reduced` are
  /// the axes of a row. The first operands are the formula's results.
  Space(const Formula& formula, std::span<const std::uint64_t> shape, AxisSet reduced,
        std::vector<std::optional<View>> operands);

  [[nodiscard]] std::uint64_t count_of(AxisRange axes) const;
  [[nodiscard]] std::uint64_t row_count() const { return count_of(kept); }
  [[nodiscard]] std::uint64_t row_length() const { return count_of(along); }
  /// Whether neighbours in memory belong to different rows.
  [[nodiscard]] bool is_across() const { return kept.size() != 0 && kept.end == whole.rank; }

  /// The axes along which an operand is not repeated.
  [[nodiscard]] AxisSet axes_of(std::size_t operand) const;
  /// Whether it has other elements along a row.
  [[nodiscard]] bool varies(std::size_t operand) const;
  /// Whether its own neighbours lie along the last axis but one, in a formula with no reduction.
  [[nodiscard]] bool is_transposed(std::size_t operand) const;

  /// The operand at whose aligned addresses vectors start: a result that varies, or else the
  /// leader.
  [[nodiscard]] std::size_t pacer() const;
  /// Whether the vectors of a row must start before it, to be aligned for the pacer.
  [[nodiscard]] bool is_shifted(std::uint32_t width) const;

  /// Whether it starts on 16 bytes, and its own neighbours lie along the last axis.
  [[nodiscard]] bool suits_vectors(std::size_t operand) const;
  /// Whether each of its runs along its own fastest axis starts on 16 bytes.
  [[nodiscard]] bool has_aligned_runs(std::size_t operand) const;

  View whole;       ///< A shape alone.
  AxisRange kept;   ///< They tell one row from another.
  AxisRange along;  ///< They run along a row. With no reduction, that is the last axis.
  /// Each has the whole shape, and a stride of 0 where it is repeated.
  std::vector<std::optional<View>> views;
  std::size_t result_count;
  std::size_t leader = 0;  ///< The operand whose order in memory the axes have.

 private:
  void add_axes(const std::vector<View>& given, const std::vector<std::size_t>& axes);

  bool reduces_;
};

}  // namespace cubedock::formula
