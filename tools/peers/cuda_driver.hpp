// Owners of CUDA driver handles, for the peers that run on CUDA.
#pragma once

#include "peers/support.hpp"

#include <cuda.h>
#include <fmt/format.h>

#include <array>
#include <string>
#include <string_view>

namespace cubedock::tool {

inline void check(CUresult result, std::string_view call) {
  if (result == CUDA_SUCCESS) return;
  const char* message = "unknown error";
  cuGetErrorString(result, &message);
  throw Error(result == CUDA_ERROR_OUT_OF_MEMORY ? ErrorCode::OutOfMemory : ErrorCode::Unavailable,
              fmt::format("{}: {}", call, message));
}

/// Calls `function(&handle, arguments...)`, and owns the handle.
template <class Owner>
Owner create(std::string_view call, auto function, auto... arguments) {
  typename Owner::pointer handle = nullptr;
  check(function(&handle, arguments...), call);
  return Owner{handle};
}

using CudaStream = Owned<CUstream, cuStreamDestroy>;

/// Keeps the primary context of the tool's device current on this thread.
class CudaContext {
 public:
  explicit CudaContext(const PeerDevice& wanted) {
    check(cuInit(0), "cuInit");
    int count = 0;
    check(cuDeviceGetCount(&count), "cuDeviceGetCount");
    // Another backend may number the cards differently, so the index only says where to start.
    for (int step = 0; step < count; ++step) {
      check(cuDeviceGet(&device_, (static_cast<int>(wanted.index) + step) % count), "cuDeviceGet");
      std::array<char, 256> name{};
      check(cuDeviceGetName(name.data(), name.size(), device_), "cuDeviceGetName");
      if (wanted.name != name.data()) continue;
      check(cuDevicePrimaryCtxRetain(&context_, device_), "cuDevicePrimaryCtxRetain");
      check(cuCtxSetCurrent(context_), "cuCtxSetCurrent");
      return;
    }
    throw Error(ErrorCode::Unavailable, fmt::format("'{}' is not a CUDA device", wanted.name));
  }
  CudaContext(const CudaContext&) = delete;
  CudaContext& operator=(const CudaContext&) = delete;
  ~CudaContext() { cuDevicePrimaryCtxRelease(device_); }

  [[nodiscard]] CUdevice device() const { return device_; }

 private:
  CUdevice device_ = 0;
  CUcontext context_ = nullptr;
};

}  // namespace cubedock::tool
