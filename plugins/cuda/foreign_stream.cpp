#include "foreign_stream.hpp"

#include <algorithm>

namespace cubedock::gpu {

GraphCounters::Counters::Counters(Device& device)
    : memory(device.context(), Stream::counters_size) {
  Stream immediate{device};
  immediate.clear(memory.base(), Stream::counters_size);
  immediate.create_fence()->wait();
}

std::uint32_t* GraphCounters::lend_to(CUgraph graph) {
  const std::scoped_lock lock{mutex_};
  const auto spare = std::ranges::find_if(all_, [](const Counters& x) { return !*x.is_lent; });
  Counters& counters = spare != all_.end() ? *spare : all_.emplace_back(device_);

  const auto end_loan = [](void* pointer) {
    const std::unique_ptr<Flag> is_lent{static_cast<Flag*>(pointer)};
    **is_lent = false;
  };
  const Driver& driver = device_.context().driver;
  auto loan = std::make_unique<Flag>(counters.is_lent);
  CUuserObject object = nullptr;
  driver.create_user_object(&object, loan.get(), end_loan, 1, CU_USER_OBJECT_NO_DESTRUCTOR_SYNC);
  **loan.release() = true;
  driver.retain_user_object(graph, object, 1, CU_GRAPH_USER_OBJECT_MOVE);
  return reinterpret_cast<std::uint32_t*>(counters.memory.base());
}

std::uint32_t* ForeignStream::counters() {
  const Context::Scope scope{device().context()};
  CUstreamCaptureStatus status{};
  cuuint64_t capture = 0;
  CUgraph graph = nullptr;
  device().context().driver.get_capture(handle(), &status, &capture, &graph, nullptr, nullptr,
                                        nullptr);
  if (status != CU_STREAM_CAPTURE_STATUS_ACTIVE) return Stream::counters();
  if (last_captures_counters_ == nullptr || capture != last_capture_) {
    last_captures_counters_ = graph_counters_.lend_to(graph);
    last_capture_ = capture;
  }
  return last_captures_counters_;
}

}  // namespace cubedock::gpu
