// What Vulkan has no query for, and so is told from a device's maker and model.
#pragma once

#include "driver/api.hpp"

#include <cstdint>

namespace cubedock::vulkan {

/// Whether the driver lists cooperative matrices that it computes on the plain units. The kernels
/// for those would be chosen for a speed that they do not have.
[[nodiscard]] bool emulates_matrices(const VkPhysicalDeviceProperties& device,
                                     const VkPhysicalDeviceVulkan12Properties& v12,
                                     const VkPhysicalDeviceVulkan13Properties& v13);

/// For a device that gives no count: how many typical multiprocessors it is worth.
[[nodiscard]] std::uint32_t guess_multiprocessors(const VkPhysicalDeviceProperties& device,
                                                  bool has_matrix_units);

/// How many times longer than estimated a product in f64 is taken to run, when it is cut into
/// submissions.
[[nodiscard]] double f64_margin(const VkPhysicalDeviceProperties& device);

}  // namespace cubedock::vulkan
