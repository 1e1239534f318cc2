// Division by a number that is fixed before the launch.
#pragma once

#include <cstdint>

namespace cubedock::gpu {

constexpr std::uint64_t divide_up(std::uint64_t a, std::uint64_t b) { return (a + b - 1) / b; }

struct Divisor {
  std::uint64_t value = 1;
  std::uint64_t reciprocal = ~std::uint64_t{0};

  static constexpr Divisor of(std::uint64_t value) { return {value, ~std::uint64_t{0} / value}; }
};

}  // namespace cubedock::gpu
