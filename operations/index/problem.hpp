#pragma once

#include "operations/index/index.hpp"

namespace cubedock::operations::index {

/// The layouts are those of a call that has been checked, with the dense one broadcast in full.
[[nodiscard]] std::shared_ptr<const detail::Problem> make_problem(
    const detail::Call& call, Facts facts, std::vector<std::optional<detail::View>> layouts);

}  // namespace cubedock::operations::index
