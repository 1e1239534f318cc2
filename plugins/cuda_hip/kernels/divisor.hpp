// Division by a number that is fixed before the launch.
#pragma once

#include <cubedock/sdk/detail/divide_up.hpp>

#include <bit>
#include <cstdint>

namespace cubedock::gpu {

using sdk::detail::divide_up;

struct Divisor {
  std::uint64_t value = 1;
  std::uint64_t reciprocal = ~std::uint64_t{0};

  static constexpr Divisor of(std::uint64_t value) { return {value, ~std::uint64_t{0} / value}; }
};

/// The same in a few instructions, for numbers below 2^31.
struct SmallDivisor {
  std::uint32_t value = 1;
  std::uint32_t multiplier = 1;  ///< 2^(32 + shift) / value, rounded up, less 2^32.
  std::uint32_t shift = 0;

  static constexpr SmallDivisor of(std::uint64_t value) {
    const auto shift = static_cast<std::uint32_t>(std::bit_width(value - 1));
    const std::uint64_t excess = (std::uint64_t{1} << shift) - value;
    return {static_cast<std::uint32_t>(value),
            static_cast<std::uint32_t>((excess << 32) / value + 1), shift};
  }
};

}  // namespace cubedock::gpu
