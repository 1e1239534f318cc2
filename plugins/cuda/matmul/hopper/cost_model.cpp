#include "matmul/hopper/cost_model.hpp"

#include <algorithm>
#include <cmath>

namespace cubedock::gpu::hopper {

Machine Machine::of(Device& device) {
  Machine machine{device.figures()};
  const DeviceInfo& info = machine.figures.info;
  const FunctionHandle any_kernel = find_sum_slices(device, Family::Direct);
  const Context::Scope scope{device.context()};
  machine.usable_multiprocessors[1] = static_cast<unsigned>(info.multiprocessor_count);
  for (unsigned size = 2; size <= max_cluster_size; ++size) {
    CUlaunchAttribute cluster{};
    cluster.id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION;
    cluster.value.clusterDim = {size, 1, 1};
    const auto all_shared_memory = static_cast<unsigned>(info.max_shared_memory_size);
    const CUlaunchConfig config{size, 1, 1, group_size, 1, 1, all_shared_memory, nullptr, &cluster, 1};
    int clusters = 0;
    device.context().driver.max_active_clusters(&clusters, any_kernel, &config);
    machine.usable_multiprocessors[size] = static_cast<unsigned>(clusters) * size;
  }
  return machine;
}

double estimate_seconds(const Machine& machine, const Product& product, const Tiling& tiling,
                        const Geometry& geometry) {
  const double clock = 0.85 * machine.figures.clock_rate;
  const double bandwidth = 0.9 * machine.figures.memory_bandwidth;
  const auto& problem = product.problem;
  const double waves = divide_up(geometry.jobs, machine.usable_multiprocessors[geometry.cluster_size]);
  const double steps = divide_up(product.blocks, tiling.split_k) * product.steps_per_block;
  double loaded = 0, fetched = 0, memory = 0, copied = 0;
  for (int i = 0; i < 2; ++i) {
    loaded += geometry.parts[i].loaded_size();
    fetched += geometry.parts[i].loaded_size() * (geometry.parts[i].is_shared ? 0.75 : 1);
    const auto& tiled = product.operands[i].tiled;
    memory += 1.0 * tiled.extents[0] * tiled.extents[1] * tiled.extents[2] * size_of(tiled.dtype);
    copied += product.operands[i].copy_size;
  }
  const double groups = tiling.tile_m / 64;
  const double step = std::max({groups * 2.0 * tiling.tile_n + fetched / 600, groups * (64.0 + tiling.tile_n), 150.0,
                                fetched / 55, 1200.0 / (tiling.stages - 1)});
  const double elements = 1.0 * problem.batch * problem.m * problem.n;
  memory += elements * size_of(problem.output);
  const double tile = tiling.tile_m * tiling.tile_n;
  double seconds = 1.8e-6 + std::max(waves * (steps * step + 400) / clock, memory / bandwidth) + tile / 16 / clock;
  seconds += 0.1 * std::min(waves * (steps * step + 400) / clock, memory / bandwidth);
  if (tiling.reduction == Reduction::Cluster) seconds += waves * (500 + tile / 8) / clock + (waves - 1) * 2e-6;
  if (tiling.reduction == Reduction::Scratch) seconds += 2e-6 + elements * tiling.split_k * 8 / bandwidth;
  if (copied > 0) seconds += 2e-6 + 2 * copied / bandwidth;
  return seconds + 0 * loaded;
}

}  // namespace cubedock::gpu::hopper
