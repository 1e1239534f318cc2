// What a physical device can do.
#pragma once

#include "driver/api.hpp"
#include "modules/spirv.hpp"

#include <cubedock/vocabulary.hpp>

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

namespace cubedock::vulkan {

class Instance;

/// A multiply-add of the matrix units that accumulates in f32 or i32.
struct MatrixShape {
  DType input;
  std::uint32_t m, n, k;
  std::uint32_t units;  ///< That share it: a plane's, or a whole cube's.
};

/// The matrices of NV_cooperative_matrix2, whose sides are any multiple of a shape's.
struct CubeMatrices {
  std::vector<MatrixShape> shapes;
  std::uint32_t max_side = 0;
  std::uint32_t reserved_shared_memory = 0;
};

/// The host reads it as quickly as its own, which it would not without a cache.
constexpr VkMemoryPropertyFlags unified_memory =
    VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT | VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT |
    VK_MEMORY_PROPERTY_HOST_COHERENT_BIT | VK_MEMORY_PROPERTY_HOST_CACHED_BIT;

/// Vulkan reports neither clocks nor bandwidths, so estimates go by a typical multiprocessor. A
/// software device is far slower than one of those.
constexpr double cycles_per_second(const DeviceInfo& device) {
  return device.kind == DeviceKind::Software ? 50e6 : 1.75e9;
}
constexpr double memory_rate = 13;  ///< In bytes a cycle.

struct QueueFamily {
  std::uint32_t index = 0;
  VkQueueFamilyProperties properties{};
};

struct Adapter {
  /// Throws `ErrorCode::Unavailable` with what the device lacks.
  Adapter(const Instance& instance, VkPhysicalDevice device, bool may_unify);

  /// An estimate for reading or writing so much memory.
  [[nodiscard]] double seconds_for_bytes(std::uint64_t bytes) const {
    return static_cast<double>(bytes) / static_cast<double>(info.multiprocessor_count) /
           (memory_rate * cycles_per_second(info));
  }

  VkInstance instance;
  VkPhysicalDevice handle;
  std::uint32_t version = 0;  ///< Of Vulkan, as far as the plugin uses it.
  DeviceInfo info;
  VkPhysicalDeviceLimits limits{};
  VkPhysicalDeviceMemoryProperties memory{};
  QueueFamily family;
  std::optional<std::uint32_t> binding_family;  ///< Binds sparse memory, where that is used.
  bool has_f64 = false;
  double f64_margin = 1;  ///< See vendors.hpp.
  /// All that it has for keeping subnormal numbers, infinities and NaN.
  std::vector<spirv::FloatMode> float_modes;
  std::map<spv::Capability, const char*> missing_features;  ///< See `Features::missing`.
  bool is_unified = false;            ///< Device memory is `unified_memory`, and mapped.
  std::uint64_t max_sparse_size = 0;  ///< Of one buffer; zero where they are not used.
  std::uint32_t max_planes_per_cube = 0;
  std::vector<MatrixShape> plane_matrices;
  CubeMatrices cube_matrices;
  KernelTarget kernel_target;
  bool has_several_plane_sizes = false;
  bool is_old_lavapipe = false;  ///< See vendors.hpp.
};

}  // namespace cubedock::vulkan
