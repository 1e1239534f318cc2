// The time that a launch of tiles takes, from the device's figures and the kernel's cycle counts.
// The counts were fitted to the times of random shapes on a Hopper card.
#pragma once

#include "cuda_hip/figures.hpp"

#include <cubedock/sdk/matmul.hpp>

#include <cstdint>

namespace cubedock::gpu {

/// Cycles of one multiprocessor.
struct Cycles {
  double busy = 0;     ///< That its cubes cannot share.
  double stalled = 0;  ///< That other resident cubes can fill.
};

struct Workload {
  std::uint64_t cubes = 1;
  std::uint64_t cluster_size = 1;
  std::uint64_t resident_cubes = 1;  ///< That fit a multiprocessor.
  Cycles per_cube;
  double bytes_read = 0;   ///< By all cubes, from the last-level cache.
  double tail_cycles = 0;  ///< That follow the last cube's own work.
};

[[nodiscard]] double estimate_seconds(const DeviceFigures& device,
                                      const sdk::MatmulProblem& problem, const Workload& work);

/// The cubes that the busiest multiprocessor runs. A cluster lies within one group of
/// multiprocessors, so large ones leave some of each group unused.
[[nodiscard]] std::uint64_t cubes_in_turn(const DeviceFigures& device, std::uint64_t cubes,
                                          std::uint64_t cluster_size);

/// How much longer than other types this one takes to move through a multiprocessor.
[[nodiscard]] double width_factor(DType input);

/// The multiply-adds that a multiprocessor's plain units do in a cycle.
[[nodiscard]] double plain_rate(const DeviceFigures& device, DType input);

}  // namespace cubedock::gpu
