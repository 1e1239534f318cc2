#include "cuda_hip/events.hpp"

namespace cubedock::gpu {

Fence::Fence(const Context& context, unsigned flags)
    : event_(context, context.driver.destroy_event, context.driver.create_event, flags) {}

void Fence::record(StreamHandle stream) {
  const Context::Scope scope{event_.context()};
  event_.context().driver.record_event(event_.get(), stream);
}

bool Fence::reached() {
  const Context::Scope scope{event_.context()};
  const OutsideCapture outside{event_.context().driver};
  const auto& query = event_.context().driver.query_event;
  const Result result = query.unchecked(event_.get());
  if (result == Driver::not_ready) return false;
  if (result != Driver::shut_down) query.check(result);
  return true;
}

void Fence::wait() {
  const Context::Scope scope{event_.context()};
  const OutsideCapture outside{event_.context().driver};
  const auto& wait = event_.context().driver.wait_for_event;
  // A handle in a static object outlives the driver, and then nothing is left to wait for.
  const Result result = wait.unchecked(event_.get());
  if (result != Driver::shut_down) wait.check(result);
}

Timestamp::Timestamp(const Context& context, StreamHandle stream)
    : fence_(context, Driver::timestamp_flags) {
  fence_.record(stream);
}

double Timestamp::seconds_since(sdk::Timestamp& other) {
  Fence& start = static_cast<Timestamp&>(other).fence_;
  start.wait();
  fence_.wait();
  const Context& context = fence_.event().context();
  const Context::Scope scope{context};
  float milliseconds = 0;
  context.driver.time_between(&milliseconds, start.event().get(), fence_.event().get());
  return milliseconds * 1e-3;
}

}  // namespace cubedock::gpu
