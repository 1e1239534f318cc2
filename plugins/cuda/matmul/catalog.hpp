// The matmul kernels that a card has.
#pragma once

#include "cuda_hip/device.hpp"

#include <cubedock/sdk/matmul.hpp>

namespace cubedock::gpu {

/// All but `wgmma`, with estimates that no fit has corrected.
[[nodiscard]] sdk::MatmulKernels make_uncorrected_kernels(Device& device);

[[nodiscard]] sdk::MatmulKernels make_kernels(Device& device);

}  // namespace cubedock::gpu
