#include "attention/catalog.hpp"

#include "attention/kernel.hpp"

namespace cubedock::gpu::attention {

sdk::OperationKernels make_kernels(Device& device) {
  sdk::OperationKernels kernels;
  if (device.figures().code_architecture < 80) return kernels;
  kernels.push_back(mma_kernel_for(device));
  if (device.figures().architecture == 90) kernels.push_back(wgmma_kernel_for(device));
  return kernels;
}

}  // namespace cubedock::gpu::attention
