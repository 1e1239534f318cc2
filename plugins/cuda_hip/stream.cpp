#include "cuda_hip/stream.hpp"

#include "cuda_hip/events.hpp"
#include "cuda_hip/graph.hpp"

#include <bit>

namespace cubedock::gpu {

Stream::Stream(Device& device)
    : device_(device),
      owned_(std::in_place, device.context(), device.context().driver.destroy_stream,
             device.context().driver.create_stream, Driver::stream_flags),
      handle_(owned_->get()) {}

void Stream::copy(sdk::Address destination, sdk::Address source, std::uint64_t size) {
  if (destination.memory->host_pointer() != nullptr && source.memory->host_pointer() != nullptr) {
    // The driver would make the calling thread wait for a copy within host memory.
    transform({.shape = {size},
               .destination = {destination, DType::I8, {1}},
               .source = {source, DType::I8, {1}}});
    return;
  }
  device_.context().copy(pointer_to(destination), pointer_to(source), size, handle());
}

void Stream::copy_from_peer(sdk::Address destination, sdk::Device& /*peer*/, sdk::Address source,
                            std::uint64_t size) {
  device_.context().copy_from(static_cast<const Memory*>(source.memory)->context(),
                              pointer_to(destination), pointer_to(source), size, handle());
}

std::unique_ptr<sdk::Fence> Stream::create_fence() {
  auto fence = std::make_unique<Fence>(device_.context());
  fence->record(handle());
  return fence;
}

void Stream::wait(sdk::Fence& fence) {
  const Context::Scope scope{device_.context()};
  device_.context().driver.stream_wait(handle(), static_cast<Fence&>(fence).event().get(), 0);
}

std::unique_ptr<sdk::Timestamp> Stream::create_timestamp() {
  return std::make_unique<Timestamp>(device_.context(), handle());
}

void Stream::replay(sdk::Graph& graph) { static_cast<Graph&>(graph).replay(handle()); }

std::uint32_t* Stream::counters() {
  if (!counters_) {
    auto memory = std::make_shared<DeviceMemory>(device_.context(), counters_size);
    clear(memory->base(), counters_size);
    counters_ = std::move(memory);
  }
  return reinterpret_cast<std::uint32_t*>(counters_->base());
}

void Stream::clear(std::byte* memory, std::uint64_t size) {
  const Context::Scope scope{device_.context()};
  device_.context().driver.fill_bytes(std::bit_cast<DevicePointer>(memory), 0, size, handle());
}

void Stream::launch_with(FunctionHandle function, const Launch& shape, void** arguments) {
  const DeviceFigures& figures = device_.figures();
  const Grid grid{CubeCountSelection{shape.cubes, figures.info.max_cube_count},
                  {shape.units},
                  shape.shared_memory_size,
                  shape.cluster_size,
                  shape.starts_early && figures.has_dependent_launch};
  device_.context().launch(function, grid, handle_, arguments);
}

}  // namespace cubedock::gpu
