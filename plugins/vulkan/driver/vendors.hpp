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

/// Whether `exp2` is within 4 units of the last place from -1 to 1. Vulkan promises 5.
[[nodiscard]] bool has_close_exp2(const VkPhysicalDeviceProperties& device);

/// The bits of `sdk::SpirvLevel` that are habits of a driver, and not features.
[[nodiscard]] std::uint32_t spirv_habits(const VkPhysicalDeviceVulkan12Properties& v12);

/// Before Mesa 25, it may silently end a shader's loops once they have made 65,535 turns in all.
/// Built with LLVM 15, it miscompiles a selection between bitwise operations.
[[nodiscard]] bool is_old_lavapipe(const VkPhysicalDeviceVulkan12Properties& v12);

}  // namespace cubedock::vulkan
