#pragma once

#include "adapter.hpp"
#include "api.hpp"

#include <atomic>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <type_traits>

namespace cubedock::vulkan {

/// Vulkan wants one call at a time on a queue.
struct Queue {
  VkQueue handle = VK_NULL_HANDLE;
  std::mutex mutex;
};

/// Owns an object of a device.
template <class Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, std::function<void(Handle)>>;

/// A logical device and its queues. It outlives everything made from it.
class Context {
 public:
  explicit Context(Adapter adapter);
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;
  ~Context();

  [[nodiscard]] const Adapter& adapter() const { return adapter_; }
  [[nodiscard]] VkDevice device() const { return device_; }

  /// Streams share the queues in turn.
  [[nodiscard]] Queue& queue_for_new_stream();
  /// One that no stream uses, where the device has several.
  [[nodiscard]] Queue& binding_queue() { return queues_.back(); }

  /// Calls a vkCreate or vkAllocate function, and pairs the result with its destroyer.
  template <class Info, class Handle>
  [[nodiscard]] Owned<Handle> create(VkResult (*make)(VkDevice, const Info*,
                                                      const VkAllocationCallbacks*, Handle*),
                                     void (*destroy)(VkDevice, Handle,
                                                     const VkAllocationCallbacks*),
                                     const Info& info, std::string_view action) const {
    Handle handle = VK_NULL_HANDLE;
    check(make(device_, &info, nullptr, &handle), action);
    return {handle, [this, destroy](Handle owned) { destroy(device_, owned, nullptr); }};
  }

 private:
  Adapter adapter_;
  VkDevice device_;
  std::deque<Queue> queues_;
  std::atomic<std::size_t> stream_count_ = 0;
};

}  // namespace cubedock::vulkan
