// What every function of the mock CUDA driver starts with.
#pragma once

#include "driver/bytes.hpp"
#include "driver/machine.hpp"

#include <bit>

#pragma GCC visibility push(default)
#include <cuda.h>
#pragma GCC visibility pop

namespace cubedock::mock {

/// For a call that needs no context, and no `cuInit`.
inline CUresult at_any_time(const std::function<void(Machine&)>& body) {
  return static_cast<CUresult>(status_of(body));
}

/// For one that needs only `cuInit`.
CUresult initialized(const std::function<void(Machine&)>& body);

/// For one that releases something, which a fault does not prevent.
CUresult releasing(const std::function<void(Machine&)>& body);

/// For one that works in the thread's context.
inline CUresult in_context(const std::function<void(Machine&)>& body) {
  return releasing([&](Machine& machine) {
    machine.require_health();
    body(machine);
  });
}

inline thread_local CUstreamCaptureMode capture_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;

/// For what the driver calls potentially unsafe.
inline Machine& unsafely(Machine& machine) {
  if (capture_mode != CU_STREAM_CAPTURE_MODE_RELAXED) machine.refuse_during_strict_captures();
  return machine;
}

/// The only contexts are the devices' primary ones.
inline CUcontext context_of(int device) {
  return std::bit_cast<CUcontext>(std::int64_t{device} + 1);
}
inline int device_of(CUcontext context) {
  return static_cast<int>(std::bit_cast<std::int64_t>(context) - 1);
}

}  // namespace cubedock::mock
