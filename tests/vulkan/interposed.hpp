// A driver that fails, or passes for another. This program defines some of Vulkan's functions, so
// the plugin calls those, and they call the loader's.
#pragma once

#include <vulkan/vulkan_core.h>

#include <atomic>
#include <cstdint>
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

}  // namespace cubedock::test
