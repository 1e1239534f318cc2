#pragma once

#include "driver/adapter.hpp"
#include "matmul/passes.hpp"

namespace cubedock::vulkan {

/// The time of all the passes. It scales a typical multiprocessor by the device's count of them:
/// good for ranking, rough as a forecast.
double estimate_seconds(const DeviceInfo& device, const Passes& passes, const Tiling& tiling,
                        const Cube& cube);

}  // namespace cubedock::vulkan
