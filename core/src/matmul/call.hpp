// From a caller's tensors to the one batched problem that a plugin sees.
#pragma once

#include "execution/stream_state.hpp"
#include "execution/view.hpp"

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

struct MatmulCall {
  cubedock_matmul_problem problem{};
  double alpha = 1;
  double beta = 0;
  /// Each has the batch axes that are not in the problem; the problem runs once for each index.
  std::array<View, operand_count> operands;
  /// D has no element, and nothing runs.
  bool is_empty = false;
  /// K is zero. The problem has k = 1, and A and B must be pointed at a zero.
  bool has_no_terms = false;

  [[nodiscard]] bool has(std::size_t operand) const {
    return (problem.*matrix_of[operand]).alignment != 0;
  }
};

/// Checks every argument. Views with no block are checked as layouts.
[[nodiscard]] MatmulCall make_call(const DeviceContext& device, const View& d, const View& a,
                                   const View& b, const MatmulOptions& options);

/// Issues the call with a plan for its problem.
void issue(StreamState& stream, const MatmulCall& call, cubedock_matmul_plan* plan,
           const Buffer& scratch);

}  // namespace cubedock::detail
