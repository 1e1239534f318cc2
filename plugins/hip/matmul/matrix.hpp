// `mfma` and `wmma`, the kernels for AMD's matrix units.
#pragma once

#include "cuda_hip/device.hpp"

#include <cubedock/sdk/matmul.hpp>

namespace cubedock::gpu {

/// Adds the one that the device has, if any. The test build emulates them all.
void add_matrix_kernels(Device& device, sdk::MatmulKernels& kernels);

}  // namespace cubedock::gpu
