// What a tuned result holds for.
#pragma once

#include "operation/operation.hpp"

#include <string>
#include <vector>

namespace cubedock::detail {

/// The key of the problem itself, then that of its bucket of sizes if it has one.
[[nodiscard]] std::vector<std::string> tuning_keys(const Problem& problem);

}  // namespace cubedock::detail
