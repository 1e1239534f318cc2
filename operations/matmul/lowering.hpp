// From a caller's tensors to the one batched problem that a plugin sees.
#pragma once

#include "operations/matmul/matmul.hpp"

#include <cubedock/plugin.h>

#include <array>

namespace cubedock::operations::matmul {

inline constexpr std::array<cubedock_matrix cubedock_matmul_problem::*, operand_count> matrix_of{
    &cubedock_matmul_problem::a,      &cubedock_matmul_problem::b,
    &cubedock_matmul_problem::c,      &cubedock_matmul_problem::d,
    &cubedock_matmul_problem::bias,   &cubedock_matmul_problem::scale_a,
    &cubedock_matmul_problem::scale_b};

struct BatchedProduct {
  /// With the operands as the caller gave them, so D may be stored by columns.
  cubedock_matmul_problem problem{};
  OuterAxes outer{};
  bool is_empty = false;
};

/// Checks every operand and setting.
[[nodiscard]] BatchedProduct lower_to_one_batch(const Call& call);

}  // namespace cubedock::operations::matmul
