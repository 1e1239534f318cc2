// From a caller's tensors to the one batched problem that a plugin sees.
#pragma once

#include "execution/device_context.hpp"
#include "execution/tensors/view.hpp"

#include <cubedock/matmul.hpp>
#include <cubedock/plugin.h>

#include <array>
#include <string>

namespace cubedock::detail {

/// In the order of the ABI's structs.
enum Operand : std::uint8_t { A, B, C, D, Bias, ScaleA, ScaleB, operand_count };

inline constexpr std::array<cubedock_matrix cubedock_matmul_problem::*, operand_count> matrix_of{
    &cubedock_matmul_problem::a,      &cubedock_matmul_problem::b,
    &cubedock_matmul_problem::c,      &cubedock_matmul_problem::d,
    &cubedock_matmul_problem::bias,   &cubedock_matmul_problem::scale_a,
    &cubedock_matmul_problem::scale_b};

inline constexpr std::array<cubedock_address cubedock_matmul_arguments::*, operand_count>
    address_of{&cubedock_matmul_arguments::a,      &cubedock_matmul_arguments::b,
               &cubedock_matmul_arguments::c,      &cubedock_matmul_arguments::d,
               &cubedock_matmul_arguments::bias,   &cubedock_matmul_arguments::scale_a,
               &cubedock_matmul_arguments::scale_b};

/// What each operand becomes in Bᵀ × Aᵀ = Dᵀ.
inline constexpr std::array<std::size_t, operand_count> transposed_operand{B,    A,      C,     D,
                                                                           Bias, ScaleB, ScaleA};

/// The caller's tensors, with null for those that are absent.
using Operands = std::array<const View*, operand_count>;

struct MatmulCall {
  cubedock_matmul_problem problem{};
  double alpha = 1;
  double beta = 0;
  /// Each has the batch axes that are not in the problem; the problem runs once for each index.
  std::array<View, operand_count> operands;
  /// D has no element, and nothing runs.
  bool is_empty = false;
  /// K or alpha is zero. The problem has k = 1, and A and B must be pointed at a zero.
  bool has_no_terms = false;
  bool is_transposed = false;

  [[nodiscard]] bool has(std::size_t operand) const {
    return (problem.*matrix_of[operand]).alignment != 0;
  }
};

/// Checks every argument. Views with no block are checked as layouts.
[[nodiscard]] MatmulCall make_call(const DeviceContext& device, const View& d, const View& a,
                                   const View& b, const MatmulOptions& options);

}  // namespace cubedock::detail
