#include "device.hpp"

#include "graph.hpp"
#include "matmul/kernels.hpp"
#include "modules/module.hpp"
#include "stream.hpp"

namespace cubedock::vulkan {

Device::Device(const Adapter& adapter) : context_(adapter) {
  for (Queue& queue : context_.stream_queues()) schedulers_.emplace_back(context_, queue);
}

std::unique_ptr<sdk::Memory> Device::allocate(sdk::MemoryKind kind, std::uint64_t size) {
  return std::make_unique<PlainMemory>(heap_, kind, size);
}

std::unique_ptr<sdk::Stream> Device::create_stream() {
  Scheduler& scheduler = schedulers_[stream_count_++ % schedulers_.size()];
  return std::make_unique<Stream>(context_, pipelines_, scheduler);
}

sdk::Extensions Device::extensions() const {
  const Adapter& adapter = context_.adapter();
  const std::uint64_t granule = heap_.granule_size();
  const std::uint64_t granules = adapter.max_sparse_size / granule;
  return {.transform = true,
          .timing = adapter.family.properties.timestampValidBits != 0,
          .graphs = true,
          .granule_size = granules != 0 ? granule : 0,
          .max_range_size = granules * granule,
          .native = {.api = "vulkan",
                     .device = context_.device(),
                     .physical_device = adapter.handle,
                     .instance = adapter.instance,
                     .queue_family = adapter.family.index}};
}

std::unique_ptr<sdk::Memory> Device::reserve(std::uint64_t size) {
  return std::make_unique<SparseMemory>(heap_, size);
}

std::unique_ptr<sdk::Stream> Device::create_recorder() {
  return std::make_unique<Recorder>(context_, pipelines_);
}

sdk::MatmulKernels Device::create_matmul_kernels() {
  const Adapter& adapter = context_.adapter();
  Stream stream{context_, pipelines_, schedulers_.front()};
  sdk::MatmulKernels kernels{
      create_tiled(adapter, pipelines_), create_few_rows(adapter, pipelines_),
      create_coopmat(adapter, pipelines_), create_coopmat2(adapter, pipelines_),
      create_streamed(heap_, pipelines_, stream)};
  std::erase(kernels, nullptr);
  return kernels;
}

std::shared_ptr<sdk::ModuleLoader> Device::create_module_loader() {
  return std::make_shared<ModuleLoader>(heap_);
}

std::unique_ptr<sdk::Memory> Device::wrap_memory(std::uint64_t /*address*/, std::uint64_t object,
                                                 std::uint64_t size) {
  if (object == 0) reject("Vulkan memory is given by its VkBuffer, not by an address alone");
  return std::make_unique<WrappedMemory>(context_, reinterpret_cast<VkBuffer>(object), size);
}

}  // namespace cubedock::vulkan
