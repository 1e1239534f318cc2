#pragma once

#include "driver/adapter.hpp"
#include "matmul/passes.hpp"

namespace cubedock::vulkan {

/// The cubes that a multiprocessor runs at once.
double resident_cubes(const DeviceInfo& device, const Cube& cube);

/// The time of all the passes. It scales a typical multiprocessor by the device's count of them:
/// good for ranking, rough as a forecast.
double rough_seconds(const DeviceInfo& device, const Passes& passes, const Tiling& tiling,
                     const Cube& cube);

/// The same, with the correction that the cube's kernel may have.
double estimate_seconds(const DeviceInfo& device, const Passes& passes, const Tiling& tiling,
                        const Cube& cube);

}  // namespace cubedock::vulkan
