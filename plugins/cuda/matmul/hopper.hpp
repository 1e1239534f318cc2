// The kernels that need sm_90a.
#pragma once

#include "common/device.hpp"

#include <cubedock/sdk/matmul.hpp>

namespace cubedock::gpu {

void add_hopper_kernels(Device& device, sdk::MatmulKernels& kernels);

}  // namespace cubedock::gpu
