// Private to the SDK, the core and the project's own plugins.
#pragma once

#include <cstdint>

namespace cubedock::sdk::detail {

/// The quotient, rounded up. No value is too large.
constexpr std::uint64_t divide_up(std::uint64_t value, std::uint64_t divisor) {
  return value / divisor + (value % divisor != 0 ? 1 : 0);
}

}  // namespace cubedock::sdk::detail
