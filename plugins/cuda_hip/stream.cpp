#include "cuda_hip/stream.hpp"

#include "cuda_hip/graph.hpp"

#include <bit>

namespace cubedock::gpu {
namespace {

class Timestamp final : public sdk::Timestamp {
 public:
  explicit Timestamp(const Stream& stream)
      : fence_(stream.device().context(), Driver::timestamp_flags) {
    fence_.record(stream);
  }

  double seconds_since(sdk::Timestamp& other) override {
    Fence& start = static_cast<Timestamp&>(other).fence_;
    start.wait();
    fence_.wait();
    const Context& context = fence_.event().context();
    const Context::Scope scope{context};
    float milliseconds = 0;
    context.driver.time_between(&milliseconds, start.event().get(), fence_.event().get());
    return milliseconds * 1e-3;
  }

 private:
  Fence fence_;
};

}  // namespace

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

std::unique_ptr<sdk::Fence> Stream::create_fence() {
  auto fence = std::make_unique<Fence>(device_.context());
  fence->record(*this);
  return fence;
}

void Stream::wait(sdk::Fence& fence) {
  const Context::Scope scope{device_.context()};
  device_.context().driver.stream_wait(handle(), static_cast<Fence&>(fence).event().get(), 0);
}

std::unique_ptr<sdk::Timestamp> Stream::create_timestamp() {
  return std::make_unique<Timestamp>(*this);
}

void Stream::replay(sdk::Graph& graph) { static_cast<Graph&>(graph).replay(*this); }

std::uint32_t* Stream::counters() {
  if (!counters_) {
    constexpr std::uint64_t size = counter_count * sizeof(std::uint32_t);
    auto memory = std::make_shared<DeviceMemory>(device_.context(), size);
    clear(memory->base(), size);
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

Fence::Fence(const Context& context, unsigned flags)
    : event_(context, context.driver.destroy_event, context.driver.create_event, flags) {}

void Fence::record(const Stream& stream) {
  const Context::Scope scope{event_.context()};
  event_.context().driver.record_event(event_.get(), stream.handle());
}

bool Fence::reached() {
  const Context::Scope scope{event_.context()};
  const auto& query = event_.context().driver.query_event;
  const Result result = query.unchecked(event_.get());
  if (result == Driver::not_ready) return false;
  if (result != Driver::shut_down) query.check(result);
  return true;
}

void Fence::wait() {
  const Context::Scope scope{event_.context()};
  const auto& wait = event_.context().driver.wait_for_event;
  // A handle in a static object outlives the driver, and then nothing is left to wait for.
  const Result result = wait.unchecked(event_.get());
  if (result != Driver::shut_down) wait.check(result);
}

}  // namespace cubedock::gpu
