// The operations that can be a part of a fused function.
#pragma once

#include "graph/operand.hpp"

#include <cubedock/expression.hpp>

#include <vector>

namespace cubedock::ggml {

struct Recipe {
  /// It is given the operands, and then the numbers.
  using Function = Expression (*)(std::span<const Expression> x);

  Function function;
  /// Each has the formula's shape, or is repeated to fill that.
  std::vector<Operand> operands;
  std::vector<double> numbers{};
  bool reduces = false;  ///< Along the rows.
};

[[nodiscard]] std::optional<Recipe> recipe_for(Node node);

}  // namespace cubedock::ggml
