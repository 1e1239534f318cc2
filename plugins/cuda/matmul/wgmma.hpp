#pragma once

#include "matmul/hopper/machine.hpp"

#include <cubedock/sdk/matmul.hpp>

#include <memory>

namespace cubedock::gpu {

[[nodiscard]] std::shared_ptr<sdk::MatmulKernel> make_wgmma_kernel(Device& device,
                                                                   const hopper::Machine& machine);

}  // namespace cubedock::gpu
