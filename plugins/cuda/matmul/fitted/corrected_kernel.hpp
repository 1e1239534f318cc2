// Corrects the estimates of the kernels that are not `wgmma`, so that all can be compared on
// Hopper.
#pragma once

#include "matmul/fitted/correction.hpp"
#include "matmul/hopper/machine.hpp"

#include <cubedock/sdk/matmul.hpp>

#include <memory>
#include <string_view>

namespace cubedock::gpu {

/// `variant` has the kernel's own estimate.
[[nodiscard]] TileFeatures features_of(const hopper::Machine& machine,
                                       const sdk::MatmulProblem& problem, std::string_view kernel,
                                       const sdk::MatmulVariant& variant);

[[nodiscard]] std::shared_ptr<sdk::MatmulKernel> corrected(
    const hopper::Machine& machine, std::shared_ptr<sdk::MatmulKernel> kernel);

}  // namespace cubedock::gpu
