#include "cpu/device.hpp"

#include "cpu/graph.hpp"
#include "cpu/launch.hpp"
#include "cpu/matmul/blocked_kernel.hpp"
#include "cpu/module.hpp"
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

Processor inspect_processor(std::uint64_t threads, std::uint64_t max_vector_bits) {
  // Some systems report no size, and no 64-bit core has less than this.
  const long core_cache_size = std::max(sysconf(_SC_LEVEL2_CACHE_SIZE), 256L << 10);
  return {select_instruction_set(max_vector_bits), threads,
          static_cast<std::uint64_t>(core_cache_size)};
}

DeviceInfo describe(const Processor& processor) {
  const long cache_size =
      std::max({sysconf(_SC_LEVEL3_CACHE_SIZE), sysconf(_SC_LEVEL2_CACHE_SIZE), 0L});
  return {.name = processor_name(),
          .driver = std::string{CUBEDOCK_VERSION " "} + processor.instructions.name,
          .kind = DeviceKind::Cpu,
          .memory_size = usable_memory_size(),
          .alignment = 256,
          .cache_size = static_cast<std::uint64_t>(cache_size),
          .multiprocessor_count = processor.threads,
          .max_cube_count = max_cube_count,
          .max_shared_memory_size = Workers::workspace_size};
}

Device::Device(const Processor& processor, std::uint64_t memory_size)
    : processor_(processor), budget_(memory_size), arena_(processor.threads) {}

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
          .max_range_size = round_up(4 * budget_.size(), granule_size),
          .native = {.api = "host"}};
}

std::unique_ptr<sdk::Memory> Device::reserve(std::uint64_t size) {
  return std::make_unique<MappedMemory>(budget_, size);
}

std::unique_ptr<sdk::Stream> Device::create_recorder() { return std::make_unique<Recorder>(); }

sdk::MatmulKernels Device::create_matmul_kernels() {
  return {create_tiled_kernel(processor_), create_dot_kernel(processor_)};
}

std::shared_ptr<sdk::ModuleLoader> Device::create_module_loader() {
  return std::make_shared<ModuleLoader>(processor_.instructions.vector_bits);
}

std::unique_ptr<sdk::Memory> Device::wrap_memory(std::uint64_t address, std::uint64_t object,
                                                 std::uint64_t /*size*/) {
  if (address == 0 || object != 0) {
    throw Error(ErrorCode::InvalidArgument, "host memory is given by a pointer, with no object");
  }
  return std::make_unique<WrappedMemory>(address);
}

}  // namespace cubedock::cpu
