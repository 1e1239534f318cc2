#include "driver/context.hpp"

#include "driver/features.hpp"

#include <algorithm>
#include <utility>

namespace cubedock::vulkan {
namespace {

std::uint32_t queue_count(const Adapter& adapter) {
  // Every queue lengthens the start, and a few already keep a device full.
  return std::min(adapter.family.properties.queueCount, 5U);
}

bool binds_apart(const Adapter& adapter) {
  return adapter.binding_family && *adapter.binding_family != adapter.family.index;
}

VkDevice create_device(const Adapter& adapter) {
  const Features features{adapter.handle};
  const auto& extensions = features.extensions();
  const std::vector priorities(queue_count(adapter), 1.0F);
  const auto queues_of = [&](std::uint32_t family, std::uint32_t count) {
    return VkDeviceQueueCreateInfo{.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                   .queueFamilyIndex = family,
                                   .queueCount = count,
                                   .pQueuePriorities = priorities.data()};
  };
  std::vector queues{queues_of(adapter.family.index, queue_count(adapter))};
  if (binds_apart(adapter)) queues.push_back(queues_of(*adapter.binding_family, 1));
  const VkDeviceCreateInfo info{
      .sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
      .pNext = &features.core,
      .queueCreateInfoCount = static_cast<std::uint32_t>(queues.size()),
      .pQueueCreateInfos = queues.data(),
      .enabledExtensionCount = static_cast<std::uint32_t>(extensions.size()),
      .ppEnabledExtensionNames = extensions.data()};
  VkDevice device = VK_NULL_HANDLE;
  check(vkCreateDevice(adapter.handle, &info, nullptr, &device), "open " + adapter.info.name);
  return device;
}

}  // namespace

Context::Context(Adapter adapter)
    : adapter_(std::move(adapter)),
      device_(create_device(adapter_)),
      queues_(queue_count(adapter_) + (binds_apart(adapter_) ? 1 : 0)) {
  for (std::uint32_t i = 0; i < queue_count(adapter_); ++i) {
    vkGetDeviceQueue(device_, adapter_.family.index, i, &queues_[i].handle);
  }
  if (binds_apart(adapter_)) {
    vkGetDeviceQueue(device_, *adapter_.binding_family, 0, &binding_queue().handle);
  }
}

Context::~Context() {
  vkDeviceWaitIdle(device_);
  vkDestroyDevice(device_, nullptr);
}

std::span<Queue> Context::stream_queues() {
  const std::span all{queues_};
  return all.size() < 3 ? all.first(1) : all.subspan(1, all.size() - 2);
}

void Context::check_or_lose(VkResult result, std::string_view action) {
  try {
    check(result, action);
  } catch (const Error& failure) {
    if (failure.code() == ErrorCode::DeviceLost) lose(failure);
    throw;
  }
  throw_if_lost();
}

void Context::lose(const std::exception& cause) {
  std::vector<std::unique_lock<std::mutex>> locks;
  for (Queue& queue : queues_) locks.emplace_back(queue.mutex);
  if (!is_lost_) {
    // Once it is told, the host frees memory. On a device that is really lost this wait is short.
    for (std::size_t i = queues_.size() < 3 ? 0 : 1; i < queues_.size(); ++i) {
      vkQueueWaitIdle(queues_[i].handle);
    }
    cause_of_loss_ = cause.what();
    is_lost_ = true;
  }
  throw Error(ErrorCode::DeviceLost, cause_of_loss_);
}

void Context::throw_if_lost() const {
  if (is_lost_) throw Error(ErrorCode::DeviceLost, cause_of_loss_);
}

}  // namespace cubedock::vulkan
