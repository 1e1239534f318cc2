#pragma once

#include "problems.hpp"

namespace cubedock::bench {

/// A callable kernel, with the instruction set that the device uses. Empty where there is none.
[[nodiscard]] Run highway_twin(const Problem& problem, const Device& device);

}  // namespace cubedock::bench
