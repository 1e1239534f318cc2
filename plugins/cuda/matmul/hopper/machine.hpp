// What planning needs to know of a Hopper card.
#pragma once

#include "cuda_hip/device.hpp"
#include "kernels/hopper/arguments.hpp"

#include <array>

namespace cubedock::gpu::hopper {

struct Machine {
  /// Asks the driver how clusters fit.
  [[nodiscard]] static Machine of(Device& device);

  DeviceFigures figures;
  /// For each size of cluster, the multiprocessors that clusters can fill. A cluster lies within
  /// one group of multiprocessors, and the groups differ from chip to chip.
  std::array<unsigned, max_cluster_size + 1> usable_multiprocessors{};
};

}  // namespace cubedock::gpu::hopper
