// The CUDA driver API, under the names that the code in plugins/common uses.
#pragma once

#include "common/figures.hpp"
#include "common/library.hpp"

#include <cuda.h>

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

namespace cubedock::gpu {

using Result = CUresult;
using DevicePointer = CUdeviceptr;
using StreamHandle = CUstream;
using EventHandle = CUevent;
using GraphHandle = CUgraph;
using ExecutableHandle = CUgraphExec;
using ModuleHandle = CUmodule;
using FunctionHandle = CUfunction;

struct Options {
  bool dependent_launch = true;
};

[[nodiscard]] Options read_options(const Parameters& options);

// cuda.h renames a function to its current version, so the name is expanded before it is quoted.
#define CUBEDOCK_QUOTE(symbol) #symbol
#define CUBEDOCK_CALL(name, symbol)                                        \
  Call<Driver, decltype(symbol)> name {                                    \
    *this, #symbol, library.find<decltype(symbol)>(CUBEDOCK_QUOTE(symbol)) \
  }

struct Driver {
  static constexpr unsigned pinned_flags = CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP;
  static constexpr unsigned stream_flags = CU_STREAM_NON_BLOCKING;
  static constexpr unsigned fence_flags = CU_EVENT_DISABLE_TIMING;
  static constexpr unsigned timestamp_flags = CU_EVENT_DEFAULT;
  static constexpr auto relaxed_capture = CU_STREAM_CAPTURE_MODE_RELAXED;
  static constexpr Result not_ready = CUDA_ERROR_NOT_READY;
  static constexpr Result shut_down = CUDA_ERROR_DEINITIALIZED;

  explicit Driver(Options chosen) : options(chosen) {}
  Driver(const Driver&) = delete;
  Driver& operator=(const Driver&) = delete;

  /// Starts the driver and lists its devices, or throws `ErrorCode::Unavailable`.
  [[nodiscard]] std::vector<DeviceFigures> start() const;
  [[nodiscard]] int attribute(CUdevice device, CUdevice_attribute which) const;
  [[noreturn]] void fail(const char* call, Result result) const;

  Options options;
  Library library{"the NVIDIA driver", {"libcuda.so.1"}};

  CUBEDOCK_CALL(initialize, cuInit);
  CUBEDOCK_CALL(get_version, cuDriverGetVersion);
  CUBEDOCK_CALL(get_error_name, cuGetErrorName);
  CUBEDOCK_CALL(get_error_text, cuGetErrorString);
  CUBEDOCK_CALL(get_device_count, cuDeviceGetCount);
  CUBEDOCK_CALL(get_device, cuDeviceGet);
  CUBEDOCK_CALL(get_device_name, cuDeviceGetName);
  CUBEDOCK_CALL(get_memory_size, cuDeviceTotalMem);
  CUBEDOCK_CALL(get_attribute, cuDeviceGetAttribute);

  CUBEDOCK_CALL(retain_context, cuDevicePrimaryCtxRetain);
  CUBEDOCK_CALL(release_context, cuDevicePrimaryCtxRelease);
  CUBEDOCK_CALL(get_context, cuCtxGetCurrent);
  CUBEDOCK_CALL(push_context, cuCtxPushCurrent);
  CUBEDOCK_CALL(pop_context, cuCtxPopCurrent);

  CUBEDOCK_CALL(allocate, cuMemAlloc);
  CUBEDOCK_CALL(free, cuMemFree);
  CUBEDOCK_CALL(allocate_pinned, cuMemHostAlloc);
  CUBEDOCK_CALL(free_pinned, cuMemFreeHost);
  CUBEDOCK_CALL(copy, cuMemcpyAsync);
  CUBEDOCK_CALL(fill_bytes, cuMemsetD8Async);

  CUBEDOCK_CALL(get_granule_size, cuMemGetAllocationGranularity);
  CUBEDOCK_CALL(reserve_addresses, cuMemAddressReserve);
  CUBEDOCK_CALL(free_addresses, cuMemAddressFree);
  CUBEDOCK_CALL(create_physical, cuMemCreate);
  CUBEDOCK_CALL(release_physical, cuMemRelease);
  CUBEDOCK_CALL(map, cuMemMap);
  CUBEDOCK_CALL(unmap, cuMemUnmap);
  CUBEDOCK_CALL(set_access, cuMemSetAccess);

  CUBEDOCK_CALL(create_stream, cuStreamCreate);
  CUBEDOCK_CALL(destroy_stream, cuStreamDestroy);
  CUBEDOCK_CALL(stream_wait, cuStreamWaitEvent);
  CUBEDOCK_CALL(create_event, cuEventCreate);
  CUBEDOCK_CALL(destroy_event, cuEventDestroy);
  CUBEDOCK_CALL(record_event, cuEventRecord);
  CUBEDOCK_CALL(query_event, cuEventQuery);
  CUBEDOCK_CALL(wait_for_event, cuEventSynchronize);
  CUBEDOCK_CALL(time_between, cuEventElapsedTime);

  CUBEDOCK_CALL(begin_capture, cuStreamBeginCapture);
  CUBEDOCK_CALL(end_capture, cuStreamEndCapture);
  CUBEDOCK_CALL(destroy_graph, cuGraphDestroy);
  CUBEDOCK_CALL(instantiate, cuGraphInstantiateWithFlags);
  CUBEDOCK_CALL(destroy_executable, cuGraphExecDestroy);
  CUBEDOCK_CALL(launch_graph, cuGraphLaunch);

  CUBEDOCK_CALL(load_module, cuModuleLoadData);
  CUBEDOCK_CALL(unload_module, cuModuleUnload);
  CUBEDOCK_CALL(get_function, cuModuleGetFunction);
  CUBEDOCK_CALL(get_function_attribute, cuFuncGetAttribute);
  CUBEDOCK_CALL(set_function_attribute, cuFuncSetAttribute);
  CUBEDOCK_CALL(max_active_clusters, cuOccupancyMaxActiveClusters);
  CUBEDOCK_CALL(launch, cuLaunchKernelEx);
  CUBEDOCK_CALL(encode_tensor_map, cuTensorMapEncodeTiled);
  CUBEDOCK_CALL(replace_tensor_map_address, cuTensorMapReplaceAddress);
};

#undef CUBEDOCK_CALL
#undef CUBEDOCK_QUOTE

/// A device's primary context, which the runtime API and every library in the process share.
class Context {
 public:
  /// Makes the context current while it lives, and leaves the thread's own as it was.
  class Scope {
   public:
    explicit Scope(const Context& context) noexcept;
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope();

   private:
    const Driver& driver_;
    bool pushed_ = false;
  };

  Context(const Driver& started, int ordinal);
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;
  ~Context();

  [[nodiscard]] FunctionHandle find_function(ModuleHandle module, const std::string& name,
                                             const DeviceFigures& figures) const;
  void launch(FunctionHandle function, const Launch& shape, const DeviceFigures& figures,
              StreamHandle stream, void** arguments) const;
  void copy(std::byte* destination, const std::byte* source, std::uint64_t size,
            StreamHandle stream) const;

  [[nodiscard]] CUdevice device() const { return device_; }

  const Driver& driver;

 private:
  CUdevice device_ = 0;
  CUcontext context_ = nullptr;
};

}  // namespace cubedock::gpu
