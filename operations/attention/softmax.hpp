// A softmax whose scores come a few at a time, and what units need to share one.
#pragma once

#include <cubedock/lang.hpp>

#include <limits>

namespace cubedock::operations::attention {

using lang::Index;
using lang::Value;

/// The score of a key that is not seen.
inline constexpr double hidden = -std::numeric_limits<double>::infinity();

/// e^x, for an f32 below 80. It is 0 where that is no normal number.
[[nodiscard]] Value<> weight_of(const Value<>& x);

/// It passes over a NaN in `b`, whose weight then carries it on.
[[nodiscard]] inline Value<> higher(const lang::Operand& a, const lang::Operand& b) {
  return select(b > a, b, a);
}

/// A score has the weight e^(score - top), and `total` is the sum of the weights so far.
struct Softmax {
  /// Makes `top` at least so high. Gives the factor by which the weights so far shrink.
  Value<> raise(const Value<>& score);

  /// It is never infinite, so a hidden key has the weight 0 even before any other is seen.
  lang::Variable<float> top = std::numeric_limits<float>::lowest();
  lang::Variable<float> total = 0;
};

/// A vector of f32.
[[nodiscard]] Value<> zeros(int width);

[[nodiscard]] int lane_count();

/// The x of the lane whose position differs in these bits.
[[nodiscard]] Value<> of_other_lane(const Value<>& x, int bits);

/// These two combine every `apart`-th lane of each `team` neighbours, and all get the result.
[[nodiscard]] Value<> team_sum(const Value<>& x, int team, int apart = 1);
[[nodiscard]] Value<> team_top(const Value<>& x, int team);

}  // namespace cubedock::operations::attention
