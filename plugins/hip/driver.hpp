// The HIP runtime, under the names that the code in plugins/common uses.
//
// It is opened at run time, and its version need not be that of the headers. So nothing here uses
// a struct of HIP's, or an enumerator whose value differs between ROCm 5 and 7.
#pragma once

#ifdef __HIP_PLATFORM_NVIDIA__
#include "nvidia_platform.hpp"
#endif

#include "common/figures.hpp"
#include "common/library.hpp"

#include <hip/hip_runtime_api.h>

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

namespace cubedock::gpu {

using Result = hipError_t;
using DevicePointer = void*;
using StreamHandle = hipStream_t;
using EventHandle = hipEvent_t;
using GraphHandle = hipGraph_t;
using ExecutableHandle = hipGraphExec_t;
using ModuleHandle = hipModule_t;
using FunctionHandle = hipFunction_t;

// HIP's NVIDIA platform is inline functions, with no library.
#ifdef __HIP_PLATFORM_NVIDIA__
#define CUBEDOCK_FIND(symbol) symbol
#else
#define CUBEDOCK_FIND(symbol) library.find<decltype(symbol)>(#symbol)
#endif
#define CUBEDOCK_CALL(name, symbol) \
  Call<Driver, decltype(symbol)> name { *this, #symbol, CUBEDOCK_FIND(symbol) }

struct Options {};

[[nodiscard]] Options read_options(const Parameters& options);

struct Driver {
  static constexpr unsigned pinned_flags =
      hipHostMallocPortable | hipHostMallocMapped | hipHostMallocCoherent;
  static constexpr unsigned stream_flags = hipStreamNonBlocking;
  static constexpr unsigned fence_flags = hipEventDisableTiming;
  static constexpr unsigned timestamp_flags = hipEventDefault;
  static constexpr auto relaxed_capture = hipStreamCaptureModeRelaxed;
  static constexpr Result not_ready = hipErrorNotReady;
  static constexpr Result shut_down = hipErrorDeinitialized;

  explicit Driver(Options /*options*/) {}
  Driver(const Driver&) = delete;
  Driver& operator=(const Driver&) = delete;

  /// Lists the devices that the plugin has code for, or throws `ErrorCode::Unavailable`.
  [[nodiscard]] std::vector<DeviceFigures> start() const;
  [[noreturn]] void fail(const char* call, Result result) const;

#ifndef __HIP_PLATFORM_NVIDIA__
  Library library{"the ROCm runtime", {"libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so"}};
#endif
  const char* (*error_name)(Result) = CUBEDOCK_FIND(hipGetErrorName);

  CUBEDOCK_CALL(get_version, hipRuntimeGetVersion);
  CUBEDOCK_CALL(get_device_count, hipGetDeviceCount);
  CUBEDOCK_CALL(get_device_name, hipDeviceGetName);
  CUBEDOCK_CALL(get_memory_size, hipDeviceTotalMem);
  CUBEDOCK_CALL(get_attribute, hipDeviceGetAttribute);
  CUBEDOCK_CALL(get_device, hipGetDevice);
  CUBEDOCK_CALL(set_device, hipSetDevice);

  CUBEDOCK_CALL(allocate, hipMalloc);
  CUBEDOCK_CALL(free, hipFree);
  CUBEDOCK_CALL(allocate_pinned, hipHostMalloc);
  CUBEDOCK_CALL(free_pinned, hipHostFree);
  CUBEDOCK_CALL(copy, hipMemcpyAsync);
  CUBEDOCK_CALL(fill_bytes, hipMemsetAsync);

  CUBEDOCK_CALL(create_stream, hipStreamCreateWithFlags);
  CUBEDOCK_CALL(destroy_stream, hipStreamDestroy);
  CUBEDOCK_CALL(stream_wait, hipStreamWaitEvent);
  CUBEDOCK_CALL(create_event, hipEventCreateWithFlags);
  CUBEDOCK_CALL(destroy_event, hipEventDestroy);
  CUBEDOCK_CALL(record_event, hipEventRecord);
  CUBEDOCK_CALL(query_event, hipEventQuery);
  CUBEDOCK_CALL(wait_for_event, hipEventSynchronize);
  CUBEDOCK_CALL(time_between, hipEventElapsedTime);

  CUBEDOCK_CALL(begin_capture, hipStreamBeginCapture);
  CUBEDOCK_CALL(end_capture, hipStreamEndCapture);
  CUBEDOCK_CALL(destroy_graph, hipGraphDestroy);
  CUBEDOCK_CALL(instantiate, hipGraphInstantiateWithFlags);
  CUBEDOCK_CALL(destroy_executable, hipGraphExecDestroy);
  CUBEDOCK_CALL(launch_graph, hipGraphLaunch);

  CUBEDOCK_CALL(load_module, hipModuleLoadData);
  CUBEDOCK_CALL(unload_module, hipModuleUnload);
  CUBEDOCK_CALL(get_function, hipModuleGetFunction);
  CUBEDOCK_CALL(launch, hipModuleLaunchKernel);
};

#undef CUBEDOCK_CALL
#undef CUBEDOCK_FIND

/// HIP's calls go to the thread's current device.
class Context {
 public:
  /// Makes the device current while it lives, and leaves the thread's own as it was.
  class Scope {
   public:
    explicit Scope(const Context& context) noexcept;
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope();

   private:
    const Context& context_;
    int previous_;
  };

  Context(const Driver& started, int ordinal) : driver(started), ordinal_(ordinal) {}

  [[nodiscard]] FunctionHandle find_function(ModuleHandle module, const std::string& name,
                                             const DeviceFigures& figures) const;
  void launch(FunctionHandle function, const Launch& shape, const DeviceFigures& figures,
              StreamHandle stream, void** arguments) const;
  void copy(std::byte* destination, const std::byte* source, std::uint64_t size,
            StreamHandle stream) const;

  const Driver& driver;

 private:
  int ordinal_;
};

}  // namespace cubedock::gpu
