// A driver that fails, or passes for another. This program defines some of Vulkan's functions, so
// the plugin calls those, and they call the loader's.
#pragma once

#include <vulkan/vulkan_core.h>

#include <atomic>
#include <cstdint>
#include <functional>
#include <vector>

namespace cubedock::test {

/// Makes one call of a function fail. The driver itself carries on, as a lost one may seem to.
struct Fault {
  [[nodiscard]] bool strikes() { return calls_left.fetch_sub(1) == 1; }

  std::atomic<int> calls_left = 0;
  VkResult result = VK_SUCCESS;
};

inline Fault submission_fault, wait_fault;

struct Model {
  const char* name;
  std::uint32_t vendor, id;
  VkPhysicalDeviceType type;
  VkDriverId driver;
  std::uint32_t min_plane_size = 8;
};

/// While it lives, devices report the model, and dispatches are counted in place of being run.
class Disguise {
 public:
  explicit Disguise(const Model& model);
  Disguise(const Disguise&) = delete;
  ~Disguise();

  /// The number of cubes in each submission that had any, since the last call. One stream only.
  [[nodiscard]] static std::vector<std::uint64_t> take_submissions();
};

/// What a device says of itself. Its features and its properties are asked for apart, so either
/// group may point to structures that nobody reads.
struct Claims {
  VkPhysicalDeviceFeatures* features;
  VkPhysicalDeviceVulkan12Features* features12;
  VkPhysicalDeviceVulkan13Features* features13;
  VkPhysicalDeviceProperties* properties;
  VkPhysicalDeviceVulkan12Properties* properties12;
  VkPhysicalDeviceVulkan13Properties* properties13;
};

/// While it lives, devices make other claims. They still run their work.
class Pretence {
 public:
  explicit Pretence(std::function<void(const Claims&)> change);
  Pretence(const Pretence&) = delete;
  ~Pretence();
};

/// What the newest pipeline asked of its planes.
inline std::atomic<std::uint32_t> required_plane_size = 0;
inline std::atomic<bool> required_full_planes = false;

}  // namespace cubedock::test
