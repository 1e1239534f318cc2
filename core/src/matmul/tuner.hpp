#pragma once

#include "execution/device_context.hpp"
#include "matmul/kernels.hpp"

#include <memory>
#include <vector>

namespace cubedock::detail {

/// Times the likely variants on a stream and memory of its own. Gives those that ran and were
/// right, fastest first, and throws where there is none.
[[nodiscard]] std::vector<MatmulVariant> time_variants(const std::shared_ptr<DeviceContext>& device,
                                                       const Kernels& kernels,
                                                       const cubedock_matmul_problem& problem);

}  // namespace cubedock::detail
