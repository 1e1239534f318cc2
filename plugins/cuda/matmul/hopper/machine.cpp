#include "matmul/hopper/machine.hpp"

#include "matmul/hopper/images.hpp"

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
    const CUlaunchConfig config{size,    1,        1, group_size, 1, 1, all_shared_memory,
                                nullptr, &cluster, 1};
    int clusters = 0;
    device.context().driver.max_active_clusters(&clusters, any_kernel, &config);
    machine.usable_multiprocessors[size] = static_cast<unsigned>(clusters) * size;
  }
  return machine;
}

}  // namespace cubedock::gpu::hopper
