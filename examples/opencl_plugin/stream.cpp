#include "stream.hpp"

#include "memory.hpp"

#include <utility>

namespace opencl {
namespace {

/// Throws where a command before the event has failed.
bool has_completed(cl_event event) {
  const auto status = query<cl_int>(clGetEventInfo, event, CL_EVENT_COMMAND_EXECUTION_STATUS);
  if (status < 0) {
    throw Error(ErrorCode::DeviceLost, "a command failed with error " + std::to_string(status));
  }
  return status == CL_COMPLETE;
}

void wait_for(cl_event event) {
  const cl_int status = clWaitForEvents(1, &event);
  if (!has_completed(event)) check(status, "clWaitForEvents");
}

struct Fence final : sdk::Fence {
  explicit Fence(Owned<cl_event> marker) : event(std::move(marker)) {}

  bool reached() override { return has_completed(event.get()); }
  void wait() override { wait_for(event.get()); }

  Owned<cl_event> event;
};

struct Timestamp final : sdk::Timestamp {
  explicit Timestamp(Owned<cl_event> marker) : event(std::move(marker)) {}

  double seconds_since(sdk::Timestamp& start) override {
    return 1e-9 * static_cast<double>(nanoseconds() - static_cast<Timestamp&>(start).nanoseconds());
  }

  [[nodiscard]] cl_long nanoseconds() const {
    wait_for(event.get());
    return query<cl_long>(clGetEventProfilingInfo, event.get(), CL_PROFILING_COMMAND_END);
  }

  Owned<cl_event> event;
};

}  // namespace

void Stream::copy(sdk::Address to, sdk::Address from, std::uint64_t size) {
  OPENCL_CALL(clEnqueueSVMMemcpy, queue(), CL_FALSE, pointer_to(to), pointer_to(from), size, 0,
              nullptr, nullptr);
  flush();
}

std::unique_ptr<sdk::Fence> Stream::create_fence() { return std::make_unique<Fence>(mark()); }

void Stream::wait(sdk::Fence& fence) {
  cl_event event = static_cast<Fence&>(fence).event.get();
  OPENCL_CALL(clEnqueueBarrierWithWaitList, queue(), 1, &event, nullptr);
}

std::unique_ptr<sdk::Timestamp> Stream::create_timestamp() {
  return std::make_unique<Timestamp>(mark());
}

Owned<cl_event> Stream::mark() const {
  cl_event event = nullptr;
  OPENCL_CALL(clEnqueueMarkerWithWaitList, queue(), 0, nullptr, &event);
  Owned<cl_event> marker{event};
  flush();
  return marker;
}

}  // namespace opencl
