// The kernels that a card has for products with quantised weights and with experts.
#pragma once

#include "cuda_hip/device.hpp"

#include <cubedock/sdk/operation.hpp>

namespace cubedock::gpu::quantized {

/// From sm_80 on.
[[nodiscard]] std::shared_ptr<sdk::OperationKernel> few_rows_kernel(Device& device);
/// For sm_90.
[[nodiscard]] std::shared_ptr<sdk::OperationKernel> wgmma_kernel(Device& device);

[[nodiscard]] inline sdk::OperationKernels make_kernels(Device& device) {
  sdk::OperationKernels kernels;
  if (device.figures().code_architecture >= 80) kernels.push_back(few_rows_kernel(device));
  if (device.figures().architecture == 90) kernels.push_back(wgmma_kernel(device));
  return kernels;
}

}  // namespace cubedock::gpu::quantized
