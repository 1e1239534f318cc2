// Lets the headers of HIP 5 compile against CUDA 13, for the test build. They wrap much that CUDA
// has since dropped or changed. The plugin calls none of it, so each such call becomes a refusal.
#pragma once

#include <cuda.h>
#include <cuda_fp16.h>
#include <cuda_runtime.h>

struct textureReference;
template <class T, int Dimensions, cudaTextureReadMode Mode>
struct texture;

struct DevicePropertiesOfCuda11 : cudaDeviceProp {
  int clockRate, memoryClockRate, computeMode, kernelExecTimeoutEnabled,
      cooperativeMultiDeviceLaunch;
};

#undef cuCtxCreate
#define cudaDeviceProp DevicePropertiesOfCuda11
#define cudaDevAttrCooperativeMultiDeviceLaunch cudaDevAttrMax
#define cuCtxCreate(...) CUDA_ERROR_NOT_SUPPORTED
#define cudaBindTexture(...) cudaErrorNotSupported
#define cudaBindTexture2D(...) cudaErrorNotSupported
#define cudaBindTextureToArray(...) cudaErrorNotSupported
#define cudaUnbindTexture(...) cudaErrorNotSupported
#define cudaGetTextureAlignmentOffset(...) cudaErrorNotSupported
#define cudaLaunchCooperativeKernelMultiDevice(...) cudaErrorNotSupported
#define cudaMemAdvise(...) cudaErrorNotSupported
#define cudaMemPrefetchAsync(...) cudaErrorNotSupported
#define cudaGraphExecUpdate(...) cudaErrorNotSupported
#define cudaGraphAddDependencies(...) cudaErrorNotSupported
#define cudaGraphRemoveDependencies(...) cudaErrorNotSupported
#define cudaGraphGetEdges(...) cudaErrorNotSupported
#define cudaGraphNodeGetDependencies(...) cudaErrorNotSupported
#define cudaGraphNodeGetDependentNodes(...) cudaErrorNotSupported
#define cudaStreamGetCaptureInfo_v2(...) cudaErrorNotSupported
#define cudaStreamUpdateCaptureDependencies(...) cudaErrorNotSupported

// The wrappers for graphs are shown only to nvcc, though they do not need it.
#define __CUDACC__
#include <hip/hip_runtime_api.h>
#undef __CUDACC__

// HIP 5 has this only for AMD.
inline int hipGetStreamDeviceId(hipStream_t stream) {
  int device = -1;
  cudaStreamGetDevice(stream, &device);
  return device;
}
