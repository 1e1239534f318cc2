// The factor between the rough estimate of a variant of `streamed` and its time on a Hopper card.
#pragma once

#include "matmul/passes.hpp"

#include <array>

namespace cubedock::vulkan {

using StreamedFeatures = std::array<float, 26>;

[[nodiscard]] StreamedFeatures features_of(const DeviceInfo& device, const Passes& passes,
                                           const Tiling& tiling, const Cube& cube);
[[nodiscard]] double correction_for(const StreamedFeatures& features);

}  // namespace cubedock::vulkan
