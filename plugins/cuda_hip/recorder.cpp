#include "cuda_hip/recorder.hpp"

#include <utility>

namespace cubedock::gpu {

Recorder::Recorder(Device& device) : Stream(device) {
  const Context::Scope scope{device.context()};
  device.context().driver.begin_capture(handle(), Driver::relaxed_capture);
}

Recorder::~Recorder() {
  if (!capturing_) return;
  const Context::Scope scope{device().context()};
  const Driver& driver = device().context().driver;
  GraphHandle abandoned = nullptr;
  static_cast<void>(driver.end_capture.unchecked(handle(), &abandoned));
  if (abandoned != nullptr) static_cast<void>(driver.destroy_graph.unchecked(abandoned));
}

Owned<GraphHandle> Recorder::end_capture() {
  const Context& context = device().context();
  capturing_ = false;
  return {context, context.driver.destroy_graph,
          [&](GraphHandle* graph) { context.driver.end_capture(handle(), graph); }};
}

std::unique_ptr<sdk::Graph> Recorder::finish_recording() {
  return std::make_unique<Graph>(end_capture(), std::move(counters_));
}

void Recorder::launch_unproven(FunctionHandle function, const Grid& grid, void** arguments) {
  // A refusal would spoil the whole capture, so one that is thrown away goes first.
  Recorder{device()}.Stream::launch_unproven(function, grid, arguments);
  Stream::launch_unproven(function, grid, arguments);
}

void Recorder::clear(std::byte* memory, std::uint64_t size) {
  Stream immediate{device()};
  immediate.clear(memory, size);
  immediate.create_fence()->wait();
}

}  // namespace cubedock::gpu
