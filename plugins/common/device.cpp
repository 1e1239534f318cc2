#include "common/device.hpp"

#include "common/graph.hpp"
#include "common/matmul/kernels.hpp"
#include "common/memory.hpp"
#include "common/stream.hpp"

namespace cubedock::gpu {

std::unique_ptr<sdk::Memory> Device::allocate(sdk::MemoryKind kind, std::uint64_t size) {
  if (kind == sdk::MemoryKind::Host) return std::make_unique<PinnedMemory>(context_, size);
  return std::make_unique<DeviceMemory>(context_, size);
}

std::unique_ptr<sdk::Stream> Device::create_stream() { return std::make_unique<Stream>(*this); }

std::unique_ptr<sdk::Stream> Device::create_recorder() { return std::make_unique<Recorder>(*this); }

sdk::MatmulKernels Device::create_matmul_kernels() {
  return {make_tiled_kernel(*this), make_few_rows_kernel(*this), make_tiny_kernel(*this)};
}

FunctionHandle Device::function(Image image, const std::string& name) {
  const std::scoped_lock lock{mutex_};
  FunctionHandle& function = functions_[{image, name}];
  if (function != nullptr) return function;

  const Driver& driver = context_.driver;
  const auto module =
      modules_.try_emplace(image, context_, driver.unload_module, driver.load_module, image).first;
  function = context_.find_function(module->second.get(), name, figures_);
  return function;
}

}  // namespace cubedock::gpu
