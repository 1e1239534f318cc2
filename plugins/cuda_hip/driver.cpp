#include "cuda_hip/driver.hpp"

#include <array>

namespace cubedock::gpu {

DeviceFigures Driver::describe(int ordinal) const {
#define CUBEDOCK_GET(cuda, hip) \
  attribute(ordinal, CUBEDOCK_EITHER(CU_DEVICE_ATTRIBUTE_##cuda, hipDeviceAttribute##hip))
  DeviceFigures figures{.ordinal = ordinal};
  DeviceInfo& info = figures.info;
  std::array<char, 256> name{};
  get_device_name(name.data(), name.size() - 1, device_at(ordinal));
  info.name = name.data();
  get_memory_size(&info.memory_size, device_at(ordinal));
  info.alignment = 256;
  info.kind =
      CUBEDOCK_GET(INTEGRATED, Integrated) != 0 ? DeviceKind::Integrated : DeviceKind::Discrete;
  info.plane_size = CUBEDOCK_GET(WARP_SIZE, WarpSize);
  info.cache_size = CUBEDOCK_GET(L2_CACHE_SIZE, L2CacheSize);
  info.multiprocessor_count = CUBEDOCK_GET(MULTIPROCESSOR_COUNT, MultiprocessorCount);
  info.max_units_per_cube = CUBEDOCK_GET(MAX_THREADS_PER_BLOCK, MaxThreadsPerBlock);
  info.max_cube_size = {CUBEDOCK_GET(MAX_BLOCK_DIM_X, MaxBlockDimX),
                        CUBEDOCK_GET(MAX_BLOCK_DIM_Y, MaxBlockDimY),
                        CUBEDOCK_GET(MAX_BLOCK_DIM_Z, MaxBlockDimZ)};
  info.max_shared_memory_size =
      CUBEDOCK_GET(MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, MaxSharedMemoryPerBlock);

  figures.architecture = 10 * CUBEDOCK_GET(COMPUTE_CAPABILITY_MAJOR, ComputeCapabilityMajor) +
                         CUBEDOCK_GET(COMPUTE_CAPABILITY_MINOR, ComputeCapabilityMinor);
  figures.code_architecture = figures.architecture;
  figures.clock_rate = 1e3 * CUBEDOCK_GET(CLOCK_RATE, ClockRate);
  // The clock is in kilohertz, and a bus moves data on both its edges.
  figures.memory_bandwidth = 2e3 * CUBEDOCK_GET(MEMORY_CLOCK_RATE, MemoryClockRate) *
                             CUBEDOCK_GET(GLOBAL_MEMORY_BUS_WIDTH, MemoryBusWidth) / 8;
  return figures;
#undef CUBEDOCK_GET
}

int Driver::device_at(int ordinal) const {
  int device = 0;
  get_device(&device, ordinal);
  return device;
}

bool Driver::can_reach(int ordinal, int owner) const {
  int answer = 0;
  if (ordinal != owner) can_access_peer(&answer, device_at(ordinal), device_at(owner));
  return answer != 0;
}

std::uint32_t Driver::attribute(int ordinal, DeviceAttribute which) const {
  int value = 0;
  get_attribute(&value, which, device_at(ordinal));
  return static_cast<std::uint32_t>(value);
}

std::uint64_t Driver::attribute(FunctionHandle function, FunctionAttribute which) const {
  int value = 0;
  get_function_attribute(&value, which, function);
  return static_cast<std::uint64_t>(value);
}

}  // namespace cubedock::gpu
