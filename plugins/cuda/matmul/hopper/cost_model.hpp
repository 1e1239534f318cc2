// How long a tiled product takes, from the device's own figures.
#pragma once

#include "common/device.hpp"
#include "matmul/hopper/tiling.hpp"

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

/// For one of a run of products on a stream, with operands that are not in the cache.
[[nodiscard]] double estimate_seconds(const Machine& machine, const Product& product,
                                      const Tiling& tiling, const Geometry& geometry);

}  // namespace cubedock::gpu::hopper
