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
std::function<void(const Claims&)> pretended;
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

template <class Structure>
Structure* find_link(const void* chain, VkStructureType type, Structure* otherwise = nullptr) {
  for (const auto* link = static_cast<const VkBaseOutStructure*>(chain); link; link = link->pNext) {
    if (link->sType == type)
      return const_cast<Structure*>(reinterpret_cast<const Structure*>(link));
  }
  return otherwise;
}

void pretend(void* chain, VkPhysicalDeviceFeatures& features,
             VkPhysicalDeviceProperties& properties) {
  if (!pretended) return;
  VkPhysicalDeviceVulkan12Features features12{};
  VkPhysicalDeviceVulkan13Features features13{};
  VkPhysicalDeviceVulkan12Properties properties12{};
  VkPhysicalDeviceVulkan13Properties properties13{};
  pretended(
      {&features,
       find_link(chain, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES, &features12),
       find_link(chain, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_3_FEATURES, &features13),
       &properties,
       find_link(chain, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_PROPERTIES, &properties12),
       find_link(chain, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_3_PROPERTIES, &properties13)});
}

}  // namespace

Pretence::Pretence(std::function<void(const Claims&)> change) { pretended = std::move(change); }

Pretence::~Pretence() { pretended = nullptr; }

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
  VkPhysicalDeviceFeatures unread{};
  pretend(found->pNext, unread, found->properties);
  if (!worn) return;
  dress(found->properties);
  for (auto* link = static_cast<VkBaseOutStructure*>(found->pNext); link; link = link->pNext) {
    dress(*link);
  }
}

void vkGetPhysicalDeviceFeatures2(VkPhysicalDevice device, VkPhysicalDeviceFeatures2* found) {
  CUBEDOCK_LOADERS(vkGetPhysicalDeviceFeatures2)(device, found);
  VkPhysicalDeviceProperties unread{};
  pretend(found->pNext, found->features, unread);
}

VkResult vkCreateComputePipelines(VkDevice device, VkPipelineCache cache, std::uint32_t count,
                                  const VkComputePipelineCreateInfo* infos,
                                  const VkAllocationCallbacks* allocator, VkPipeline* pipelines) {
  const auto* planes = find_link<VkPipelineShaderStageRequiredSubgroupSizeCreateInfo>(
      infos->stage.pNext,
      VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO);
  required_plane_size = planes != nullptr ? planes->requiredSubgroupSize : 0;
  required_full_planes =
      (infos->stage.flags & VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT) != 0;
  return CUBEDOCK_LOADERS(vkCreateComputePipelines)(device, cache, count, infos, allocator,
                                                    pipelines);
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
