#pragma once

#include "operation/operation.hpp"

#include <memory>
#include <vector>

namespace cubedock::detail {

/// Times the likely ones of `variants`, which are cheapest first, on a stream and memory of its
/// own. Gives those that ran and were right, fastest first, and throws where there is none.
[[nodiscard]] std::vector<KernelVariant> time_variants(const std::shared_ptr<DeviceContext>& device,
                                                       const Problem& problem,
                                                       const std::vector<KernelVariant>& variants);

}  // namespace cubedock::detail
