#include "cpu/device.hpp"

#include "cpu/graph.hpp"
#include "cpu/stream.hpp"

#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <string>

namespace cubedock::cpu {
namespace {

std::string processor_name() {
  std::ifstream file{"/proc/cpuinfo"};
  for (std::string line; std::getline(file, line);) {
    const std::size_t colon = line.find(": ");
    if (line.starts_with("model name") && colon != std::string::npos) return line.substr(colon + 2);
  }
  return "processor";
}

}  // namespace

DeviceInfo describe_processor(std::size_t threads) {
  const long cache_size =
      std::max({sysconf(_SC_LEVEL3_CACHE_SIZE), sysconf(_SC_LEVEL2_CACHE_SIZE), 0L});
  return {.name = processor_name(),
          .driver = CUBEDOCK_VERSION,
          .kind = DeviceKind::Cpu,
          .memory_size = usable_memory_size(),
          .cache_size = static_cast<std::uint64_t>(cache_size),
          .multiprocessor_count = threads};
}

Device::Device(const DeviceInfo& info)
    : budget_(info.memory_size), arena_(info.multiprocessor_count) {}

std::unique_ptr<sdk::Memory> Device::allocate(sdk::MemoryKind /*kind*/, std::uint64_t size) {
  auto memory = reserve(size);
  memory->commit(0, size);
  return memory;
}

std::unique_ptr<sdk::Stream> Device::create_stream() { return std::make_unique<Stream>(arena_); }

sdk::Extensions Device::extensions() const {
  return {.transform = true,
          .timing = true,
          .graphs = true,
          .granule_size = granule_size,
          // Addresses cost nothing, and spare ones let a pool step around its own holes.
          .max_range_size = round_up(4 * budget_.size(), granule_size)};
}

std::unique_ptr<sdk::Memory> Device::reserve(std::uint64_t size) {
  return std::make_unique<Memory>(budget_, size);
}

std::unique_ptr<sdk::Stream> Device::create_recorder() { return std::make_unique<Recorder>(); }

sdk::MatmulKernels Device::create_matmul_kernels() { return {}; }

}  // namespace cubedock::cpu
