// What is CUDA's own of the driver. The rest is in cuda_hip/driver.hpp.
#pragma once

#include "cuda_hip/call.hpp"
#include "cuda_hip/library.hpp"

#include <cubedock/sdk/backend.hpp>

#include <cuda.h>

#define CUBEDOCK_EITHER(cuda, hip) cuda

// cuda.h renames a function to its current version, so the name is expanded before it is quoted.
#define CUBEDOCK_QUOTE(symbol) #symbol
#define CUBEDOCK_FIND(symbol) library.find<decltype(symbol)>(CUBEDOCK_QUOTE(symbol))

namespace cubedock::gpu {

using Result = CUresult;

struct Vendor : sdk::Object {
  explicit Vendor(const Parameters& options);

  [[noreturn]] void fail(const char* call, Result result) const;
  /// The driver keeps no last error.
  void forget(Result /*result*/) const noexcept {}
  /// The cards that the plugin was built for.
  [[nodiscard]] static const char* targets();
  [[nodiscard]] static Library open_driver();

  bool dependent_launch;
  Library library = open_driver();

  CUBEDOCK_CALL(initialize, cuInit);
  CUBEDOCK_CALL(get_error_name, cuGetErrorName);
  CUBEDOCK_CALL(get_error_text, cuGetErrorString);

  CUBEDOCK_CALL(retain_context, cuDevicePrimaryCtxRetain);
  CUBEDOCK_CALL(release_context, cuDevicePrimaryCtxRelease);
  CUBEDOCK_CALL(get_context, cuCtxGetCurrent);
  CUBEDOCK_CALL(push_context, cuCtxPushCurrent);
  CUBEDOCK_CALL(pop_context, cuCtxPopCurrent);
  CUBEDOCK_CALL(get_stream_context, cuStreamGetCtx);

  CUBEDOCK_CALL(get_granule_size, cuMemGetAllocationGranularity);
  CUBEDOCK_CALL(reserve_addresses, cuMemAddressReserve);
  CUBEDOCK_CALL(free_addresses, cuMemAddressFree);
  CUBEDOCK_CALL(create_physical, cuMemCreate);
  CUBEDOCK_CALL(release_physical, cuMemRelease);
  CUBEDOCK_CALL(map, cuMemMap);
  CUBEDOCK_CALL(unmap, cuMemUnmap);
  CUBEDOCK_CALL(set_access, cuMemSetAccess);

  CUBEDOCK_CALL(get_capture_status, cuStreamIsCapturing);
#if CUDA_VERSION >= 13000
  CUBEDOCK_CALL(get_capture, cuStreamGetCaptureInfo);
#else
  CUBEDOCK_CALL(get_capture, cuStreamGetCaptureInfo_v3);
#endif
  CUBEDOCK_CALL(exchange_capture_mode, cuThreadExchangeStreamCaptureMode);
  CUBEDOCK_CALL(create_user_object, cuUserObjectCreate);
  CUBEDOCK_CALL(retain_user_object, cuGraphRetainUserObject);
  CUBEDOCK_CALL(get_nodes, cuGraphGetNodes);
  CUBEDOCK_CALL(get_kernel_node, cuGraphKernelNodeGetParams);
  CUBEDOCK_CALL(set_kernel_node, cuGraphExecKernelNodeSetParams);

  CUBEDOCK_CALL(load_module_with_options, cuModuleLoadDataEx);
  CUBEDOCK_CALL(get_parameter, cuFuncGetParamInfo);
  CUBEDOCK_CALL(set_function_attribute, cuFuncSetAttribute);
  CUBEDOCK_CALL(max_active_clusters, cuOccupancyMaxActiveClusters);
  CUBEDOCK_CALL(encode_tensor_map, cuTensorMapEncodeTiled);
  CUBEDOCK_CALL(replace_tensor_map_address, cuTensorMapReplaceAddress);
};

/// While other code captures a graph, the driver takes any thread's allocation or wait for a
/// mistake, and spoils the capture. This tells it that the calling thread's are meant.
class OutsideCapture {
 public:
  explicit OutsideCapture(const Vendor& driver) noexcept : driver_(driver) { exchange(); }
  OutsideCapture(const OutsideCapture&) = delete;
  OutsideCapture& operator=(const OutsideCapture&) = delete;
  ~OutsideCapture() { exchange(); }

 private:
  void exchange() noexcept { driver_.exchange_capture_mode.unchecked(&mode_); }

  const Vendor& driver_;
  CUstreamCaptureMode mode_ = CU_STREAM_CAPTURE_MODE_RELAXED;
};

}  // namespace cubedock::gpu
