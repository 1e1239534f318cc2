// The part of a driver that CUDA and HIP have in common, under one set of names. Each plugin's
// vendor.hpp picks its column, and adds the calls that are its own.
#pragma once

#include "cuda_hip/figures.hpp"
#include "vendor.hpp"

#include <cstdint>
#include <vector>

namespace cubedock::gpu {

using DevicePointer = CUBEDOCK_EITHER(CUdeviceptr, void*);
using ContextHandle = CUBEDOCK_EITHER(CUcontext, int);
using StreamHandle = CUBEDOCK_EITHER(CUstream, hipStream_t);
using EventHandle = CUBEDOCK_EITHER(CUevent, hipEvent_t);
using GraphHandle = CUBEDOCK_EITHER(CUgraph, hipGraph_t);
using ExecutableHandle = CUBEDOCK_EITHER(CUgraphExec, hipGraphExec_t);
using ModuleHandle = CUBEDOCK_EITHER(CUmodule, hipModule_t);
using FunctionHandle = CUBEDOCK_EITHER(CUfunction, hipFunction_t);
using DeviceAttribute = CUBEDOCK_EITHER(CUdevice_attribute, hipDeviceAttribute_t);
using FunctionAttribute = CUBEDOCK_EITHER(CUfunction_attribute, hipFunction_attribute);

#define CUBEDOCK_VALUE(name, cuda, hip) static constexpr auto name = CUBEDOCK_EITHER(cuda, hip)
#define CUBEDOCK_PAIR(name, cuda, hip) \
  CUBEDOCK_LABELLED_CALL(name, CUBEDOCK_EITHER(#cuda, #hip), CUBEDOCK_EITHER(cuda, hip))

struct Driver : Vendor {
  using Vendor::Vendor;

  /// Starts the driver and lists all its devices, in its own order, or throws
  /// `ErrorCode::Unavailable`.
  [[nodiscard]] std::vector<DeviceFigures> start() const;
  /// The figures that both vendors report alike.
  [[nodiscard]] DeviceFigures describe(int ordinal) const;
  [[nodiscard]] int device_at(int ordinal) const;
  /// Whether the hardware lets the first device reach the memory of the second.
  [[nodiscard]] bool can_reach(int ordinal, int owner) const;
  [[nodiscard]] std::uint32_t attribute(int ordinal, DeviceAttribute which) const;
  [[nodiscard]] std::uint64_t attribute(FunctionHandle function, FunctionAttribute which) const;

  CUBEDOCK_VALUE(invalid_value, CUDA_ERROR_INVALID_VALUE, hipErrorInvalidValue);
  CUBEDOCK_VALUE(not_ready, CUDA_ERROR_NOT_READY, hipErrorNotReady);
  CUBEDOCK_VALUE(not_found, CUDA_ERROR_NOT_FOUND, hipErrorNotFound);
  CUBEDOCK_VALUE(shut_down, CUDA_ERROR_DEINITIALIZED, hipErrorDeinitialized);

  CUBEDOCK_PAIR(get_version, cuDriverGetVersion, hipRuntimeGetVersion);
  CUBEDOCK_PAIR(get_device_count, cuDeviceGetCount, hipGetDeviceCount);
  CUBEDOCK_PAIR(get_device, cuDeviceGet, hipDeviceGet);
  CUBEDOCK_PAIR(get_device_name, cuDeviceGetName, hipDeviceGetName);
  CUBEDOCK_PAIR(get_memory_size, cuDeviceTotalMem, hipDeviceTotalMem);
  CUBEDOCK_PAIR(get_attribute, cuDeviceGetAttribute, hipDeviceGetAttribute);

  CUBEDOCK_PAIR(allocate, cuMemAlloc, hipMalloc);
  CUBEDOCK_PAIR(free, cuMemFree, hipFree);
  CUBEDOCK_VALUE(pinned_flags, CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP,
                 hipHostMallocPortable | hipHostMallocMapped | hipHostMallocCoherent);
  CUBEDOCK_PAIR(allocate_pinned, cuMemHostAlloc, hipHostMalloc);
  CUBEDOCK_PAIR(free_pinned, cuMemFreeHost, hipHostFree);
  CUBEDOCK_PAIR(copy, cuMemcpyAsync, hipMemcpyAsync);
  CUBEDOCK_PAIR(fill_bytes, cuMemsetD8Async, hipMemsetAsync);
  CUBEDOCK_PAIR(get_pointer_attribute, cuPointerGetAttribute, hipPointerGetAttribute);

  CUBEDOCK_VALUE(already_enabled, CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED,
                 hipErrorPeerAccessAlreadyEnabled);
  CUBEDOCK_PAIR(can_access_peer, cuDeviceCanAccessPeer, hipDeviceCanAccessPeer);
  CUBEDOCK_PAIR(enable_peer_access, cuCtxEnablePeerAccess, hipDeviceEnablePeerAccess);
  CUBEDOCK_PAIR(copy_from_peer, cuMemcpyPeerAsync, hipMemcpyPeerAsync);

  CUBEDOCK_VALUE(stream_flags, CU_STREAM_NON_BLOCKING, hipStreamNonBlocking);
  CUBEDOCK_PAIR(create_stream, cuStreamCreate, hipStreamCreateWithFlags);
  CUBEDOCK_PAIR(destroy_stream, cuStreamDestroy, hipStreamDestroy);
  CUBEDOCK_PAIR(stream_wait, cuStreamWaitEvent, hipStreamWaitEvent);

  CUBEDOCK_VALUE(fence_flags, CU_EVENT_DISABLE_TIMING, hipEventDisableTiming);
  CUBEDOCK_VALUE(timestamp_flags, CU_EVENT_DEFAULT, hipEventDefault);
  CUBEDOCK_PAIR(create_event, cuEventCreate, hipEventCreateWithFlags);
  CUBEDOCK_PAIR(destroy_event, cuEventDestroy, hipEventDestroy);
  CUBEDOCK_PAIR(record_event, cuEventRecord, hipEventRecord);
  CUBEDOCK_PAIR(query_event, cuEventQuery, hipEventQuery);
  CUBEDOCK_PAIR(wait_for_event, cuEventSynchronize, hipEventSynchronize);
  CUBEDOCK_PAIR(time_between, cuEventElapsedTime, hipEventElapsedTime);

  CUBEDOCK_VALUE(relaxed_capture, CU_STREAM_CAPTURE_MODE_RELAXED, hipStreamCaptureModeRelaxed);
  CUBEDOCK_PAIR(begin_capture, cuStreamBeginCapture, hipStreamBeginCapture);
  CUBEDOCK_PAIR(end_capture, cuStreamEndCapture, hipStreamEndCapture);
  CUBEDOCK_PAIR(destroy_graph, cuGraphDestroy, hipGraphDestroy);
  CUBEDOCK_PAIR(instantiate, cuGraphInstantiateWithFlags, hipGraphInstantiateWithFlags);
  CUBEDOCK_PAIR(destroy_executable, cuGraphExecDestroy, hipGraphExecDestroy);
  CUBEDOCK_PAIR(launch_graph, cuGraphLaunch, hipGraphLaunch);

  CUBEDOCK_PAIR(load_module, cuModuleLoadData, hipModuleLoadData);
  CUBEDOCK_PAIR(unload_module, cuModuleUnload, hipModuleUnload);
  CUBEDOCK_PAIR(get_function, cuModuleGetFunction, hipModuleGetFunction);
  CUBEDOCK_VALUE(max_units, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK,
                 HIP_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
  CUBEDOCK_VALUE(declared_shared_memory, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES,
                 HIP_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES);
  CUBEDOCK_PAIR(get_function_attribute, cuFuncGetAttribute, hipFuncGetAttribute);
  CUBEDOCK_PAIR(launch, cuLaunchKernelEx, hipModuleLaunchKernel);
};

#undef CUBEDOCK_PAIR
#undef CUBEDOCK_VALUE

}  // namespace cubedock::gpu
