#pragma once

#include "cuda_hip/device.hpp"

#include <cubedock/sdk/matmul.hpp>

#include <memory>

namespace cubedock::gpu {

/// For sm_80 and later.
[[nodiscard]] std::shared_ptr<sdk::MatmulKernel> make_shallow_kernel(Device& device);

}  // namespace cubedock::gpu
