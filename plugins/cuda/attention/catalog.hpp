// The plugin's kernels for attention.
#pragma once

#include "cuda_hip/device.hpp"

#include <cubedock/plugin_attention.h>
#include <cubedock/sdk/operation.hpp>

namespace cubedock::gpu::attention {

/// Those that the card can run. Before sm_80 there are none.
[[nodiscard]] sdk::OperationKernels make_kernels(Device& device);

}  // namespace cubedock::gpu::attention
