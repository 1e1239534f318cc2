// What every function of the mock HIP runtime starts with.
#pragma once

#include "driver/bytes.hpp"
#include "driver/machine.hpp"

#include <bit>

#pragma GCC visibility push(default)
#include <hip/hip_runtime_api.h>
#pragma GCC visibility pop

namespace cubedock::mock {

/// For a call that a fault does not prevent. It leaves its status as the thread's last error: in
/// ROCm 6 always, and in ROCm 7 if it is a real error.
hipError_t at_any_time(const std::function<void(Machine&)>& body);

inline hipError_t on_device(const std::function<void(Machine&)>& body) {
  return at_any_time([&](Machine& machine) {
    machine.require_health();
    body(machine);
  });
}

inline Address address_of(const void* pointer) { return std::bit_cast<Address>(pointer); }

}  // namespace cubedock::mock
