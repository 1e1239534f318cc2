#pragma once

#include "operation/kernel_set.hpp"

#include <memory>
#include <vector>

namespace cubedock::detail {

/// Times the problem's likely variants, on a stream and memory of its own. Gives those that ran
/// and were right, fastest first, and throws where there is none.
[[nodiscard]] std::vector<KernelVariant> time_variants(const std::shared_ptr<DeviceContext>& device,
                                                       const KernelSet& kernels,
                                                       const Problem& problem);

}  // namespace cubedock::detail
