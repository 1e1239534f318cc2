// What is HIP's own of the runtime. The rest is in cuda_hip/driver.hpp.
//
// It is opened at run time, and its version need not be that of the headers. So the plugin uses no
// enumerator whose value differs between ROCm 5 and 7, and only one struct, the device's
// properties, for each layout of which the runtime has a function of its own.
#pragma once

#ifdef __HIP_PLATFORM_NVIDIA__
#include "nvidia_platform.hpp"
#endif

#include "cuda_hip/call.hpp"
#include "cuda_hip/library.hpp"

#include <cubedock/sdk/backend.hpp>

#include <hip/hip_runtime_api.h>

#define CUBEDOCK_EITHER(cuda, hip) hip

// HIP's NVIDIA platform is inline functions, with no library.
#ifdef __HIP_PLATFORM_NVIDIA__
#define CUBEDOCK_FIND(symbol) symbol
#else
#define CUBEDOCK_FIND(symbol) library.find<decltype(symbol)>(#symbol)
#endif

namespace cubedock::gpu {

using Result = hipError_t;

struct Vendor : sdk::Object {
  /// There are none.
  struct Options {
    explicit Options(const Parameters& given);
  };

  explicit Vendor(const Parameters& given) : options(given) {}

  [[noreturn]] void fail(const char* call, Result result) const;
  /// Clears the thread's last error, if it is that result.
  void forget(Result result) const noexcept;
  /// The cards that the plugin was built for.
  [[nodiscard]] static const char* targets();

  Options options;
#ifndef __HIP_PLATFORM_NVIDIA__
  [[nodiscard]] static Library open_runtime();
  Library library = open_runtime();
#endif
  const char* (*error_name)(Result) = CUBEDOCK_FIND(hipGetErrorName);
  int (*device_of)(hipStream_t) = CUBEDOCK_FIND(hipGetStreamDeviceId);
  Result (*peek_at_last_error)() = CUBEDOCK_FIND(hipPeekAtLastError);
  Result (*take_last_error)() = CUBEDOCK_FIND(hipGetLastError);

  CUBEDOCK_CALL(get_properties, hipGetDeviceProperties);
  CUBEDOCK_CALL(get_address_range, hipMemGetAddressRange);
  CUBEDOCK_CALL(get_current_device, hipGetDevice);
  CUBEDOCK_CALL(set_current_device, hipSetDevice);
};

/// The plugin makes no provision for other code's captures.
struct OutsideCapture {
  explicit OutsideCapture(const Vendor& /*driver*/) noexcept {}
};

}  // namespace cubedock::gpu
