// The kernels for the tensor cores of sm_80 and later.
#pragma once

#include "cuda_hip/device.hpp"

#include <cubedock/sdk/matmul.hpp>

#include <memory>

namespace cubedock::gpu {

[[nodiscard]] std::shared_ptr<sdk::MatmulKernel> make_mma_kernel(Device& device);
[[nodiscard]] std::shared_ptr<sdk::MatmulKernel> make_tiny_mma_kernel(Device& device);

}  // namespace cubedock::gpu
