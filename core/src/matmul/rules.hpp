// A problem in the words of the config's rules.
#pragma once

#include "loader/driver.hpp"

#include <cubedock/config.hpp>

#include <string>
#include <vector>

namespace cubedock::detail {

/// The narrowest condition that the problem meets.
[[nodiscard]] MatmulCondition condition_of(const Driver& driver,
                                           const cubedock_matmul_problem& problem);

/// The first rule that matches, or null.
[[nodiscard]] const MatmulRule* find_rule(const std::vector<MatmulRule>& rules,
                                          const Driver& driver,
                                          const cubedock_matmul_problem& problem);

/// "bf16 to f32, batch 1, m 8, n 16, k 32, NT, alignment 16"
[[nodiscard]] std::string describe(const cubedock_matmul_problem& problem);

/// What a tuned result holds for: the problem, less what does not change which variant is best.
[[nodiscard]] std::string tuning_key(const cubedock_matmul_problem& problem);

}  // namespace cubedock::detail
