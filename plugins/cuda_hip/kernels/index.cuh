// Finding a unit's place in a launch.
#pragma once

#include "cuda_hip/kernels/divisor.hpp"
#include "kernels/platform.cuh"

#include <cstdint>

namespace cubedock::gpu {

CUBEDOCK_DEVICE int unit_index() { return static_cast<int>(threadIdx.x); }

/// It may pass the number of cubes that were asked for: see `CubeCountSelection`.
CUBEDOCK_DEVICE std::uint64_t cube_index() {
  return blockIdx.x + std::uint64_t{gridDim.x} * (blockIdx.y + gridDim.y * blockIdx.z);
}

/// Divides `index`, and gives the remainder.
CUBEDOCK_DEVICE std::uint64_t split_off(std::uint64_t& index, const Divisor& divisor) {
  if (divisor.value == 1) return 0;
  // The estimate is the quotient or one less.
  const std::uint64_t estimate = __umul64hi(index, divisor.reciprocal);
  const std::uint64_t rest = index - estimate * divisor.value;
  const bool short_by_one = rest >= divisor.value;
  index = estimate + short_by_one;
  return short_by_one ? rest - divisor.value : rest;
}

CUBEDOCK_DEVICE std::uint32_t split_off(std::uint32_t& index, const SmallDivisor& divisor) {
  const std::uint32_t whole = index;
  index = (__umulhi(whole, divisor.multiplier) + whole) >> divisor.shift;
  return whole - index * divisor.value;
}

/// How many of the `count` positions from `first` lie before `end`.
CUBEDOCK_DEVICE int count_before(std::uint64_t end, std::uint64_t first, int count) {
  if (first >= end) return 0;
  return end - first < static_cast<std::uint64_t>(count) ? static_cast<int>(end - first) : count;
}

}  // namespace cubedock::gpu
