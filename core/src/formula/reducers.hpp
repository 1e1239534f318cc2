// The reductions, in the kernel language. Each has a state, which is found for a few elements and
// then merged with that of others.
#pragma once

#include "formula/formula.hpp"
#include "lang/maths/rough.hpp"

#include <cubedock/lang/value.hpp>

#include <span>
#include <vector>

namespace cubedock::formula {

/// All its values have one width. The elements of a vector belong to different rows.
using State = std::vector<lang::Value<>>;

/// An element of a row, or with a vector, of several rows.
struct Item {
  lang::Value<> value;
  lang::Value<> is_valid;  ///< False outside the row.
  lang::Value<> position;  ///< In the row.
};

class Accumulation {
 public:
  Accumulation(const Node& node, bool is_held, bool has_long_rows, std::size_t width);

  [[nodiscard]] std::vector<DType> state_types() const;
  /// Whether merging gives the same bits either way round.
  [[nodiscard]] bool is_symmetric() const { return reducer_ < Reducer::Moments; }
  /// About how many instructions an item takes, and a merge.
  [[nodiscard]] std::pair<double, double> costs(bool has_quick_maths) const;

  [[nodiscard]] State of_nothing() const;
  /// Their positions rise, from 0 or more. The first has the value of a valid one, or else 0.
  [[nodiscard]] State of(std::span<const Item> items) const;
  [[nodiscard]] State merge(const State& a, const State& b) const;
  /// The node's value, and then that of a `Spread`.
  [[nodiscard]] State results(const State& state) const;

 private:
  [[nodiscard]] lang::Value<> combine(const lang::Value<>& a, const lang::Value<>& b) const;
  [[nodiscard]] lang::Value<> is_better(const lang::Value<>& candidate,
                                        const lang::Value<>& best) const;
  [[nodiscard]] lang::Number neutral() const;

  Reducer reducer_;
  DType dtype_, position_type_;
  std::size_t width_;
  lang::maths::Accuracy accuracy_;
};

/// A state that a loop adds to.
class RunningState {
 public:
  RunningState(const Accumulation& accumulation, const State& first);

  void add(const State& more);
  [[nodiscard]] State state() const { return {variables_.begin(), variables_.end()}; }

 private:
  Accumulation accumulation_;
  std::vector<lang::Variable<>> variables_;
};

/// A scalar as a vector, or a vector as it is.
[[nodiscard]] lang::Value<> repeated(const lang::Value<>& x, std::size_t width);

}  // namespace cubedock::formula
