#include "interposed.hpp"

#include <dlfcn.h>

#include <cstdio>
#include <mutex>
#include <optional>
#include <utility>

namespace cubedock::test {
namespace {

// Vulkan's functions have no context.
std::optional<Model> worn;
std::mutex mutex;
std::uint64_t recorded_cubes = 0;
std::vector<std::uint64_t> submissions;

#define CUBEDOCK_LOADERS(function) reinterpret_cast<PFN_##function>(dlsym(RTLD_NEXT, #function))

void dress(VkPhysicalDeviceProperties& properties) {
  std::snprintf(properties.deviceName, sizeof properties.deviceName, "%s", worn->name);
  properties.vendorID = worn->vendor;
  properties.deviceID = worn->id;
  properties.deviceType = worn->type;
}

void dress(VkBaseOutStructure& link) {
  if (link.sType == VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_PROPERTIES) {
    reinterpret_cast<VkPhysicalDeviceVulkan12Properties&>(link).driverID = worn->driver;
  }
  if (link.sType == VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_3_PROPERTIES) {
    reinterpret_cast<VkPhysicalDeviceVulkan13Properties&>(link).minSubgroupSize =
        worn->min_plane_size;
  }
}

}  // namespace

Disguise::Disguise(const Model& model) { worn = model; }

Disguise::~Disguise() { worn.reset(); }

std::vector<std::uint64_t> Disguise::take_submissions() {
  const std::scoped_lock lock{mutex};
  return std::exchange(submissions, {});
}

// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
#pragma GCC visibility push(default)
extern "C" {

void vkGetPhysicalDeviceProperties(VkPhysicalDevice device, VkPhysicalDeviceProperties* found) {
  CUBEDOCK_LOADERS(vkGetPhysicalDeviceProperties)(device, found);
  if (worn) dress(*found);
}

void vkGetPhysicalDeviceProperties2(VkPhysicalDevice device, VkPhysicalDeviceProperties2* found) {
  CUBEDOCK_LOADERS(vkGetPhysicalDeviceProperties2)(device, found);
  if (!worn) return;
  dress(found->properties);
  for (auto* link = static_cast<VkBaseOutStructure*>(found->pNext); link; link = link->pNext) {
    dress(*link);
  }
}

void vkCmdDispatchBase(VkCommandBuffer buffer, std::uint32_t first_x, std::uint32_t first_y,
                       std::uint32_t first_z, std::uint32_t x, std::uint32_t y, std::uint32_t z) {
  if (!worn) return CUBEDOCK_LOADERS(vkCmdDispatchBase)(buffer, first_x, first_y, first_z, x, y, z);
  const std::scoped_lock lock{mutex};
  recorded_cubes += std::uint64_t{x} * y * z;
}

VkResult vkQueueSubmit(VkQueue queue, std::uint32_t count, const VkSubmitInfo* infos,
                       VkFence fence) {
  if (submission_fault.strikes()) return submission_fault.result;
  if (const std::scoped_lock lock{mutex}; recorded_cubes != 0) {
    submissions.push_back(std::exchange(recorded_cubes, 0));
  }
  return CUBEDOCK_LOADERS(vkQueueSubmit)(queue, count, infos, fence);
}

VkResult vkWaitSemaphores(VkDevice device, const VkSemaphoreWaitInfo* info, std::uint64_t timeout) {
  if (wait_fault.strikes()) return wait_fault.result;
  return CUBEDOCK_LOADERS(vkWaitSemaphores)(device, info, timeout);
}
}
#pragma GCC visibility pop
// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)

}  // namespace cubedock::test
