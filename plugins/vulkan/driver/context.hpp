#pragma once

#include "driver/adapter.hpp"
#include "driver/api.hpp"

#include <cubedock/error.hpp>

#include <atomic>
#include <exception>
#include <functional>
#include <memory>
#include <mutex>
#include <shared_mutex>
#include <span>
#include <string>
#include <type_traits>
#include <vector>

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

  /// Of three queues or more, the first is left to the program.
  [[nodiscard]] std::span<Queue> stream_queues();
  /// One that no stream uses, where the device has several.
  [[nodiscard]] Queue& binding_queue() { return queues_.back(); }

  /// lavapipe builds a pipeline only between submissions, and would never get to it while its queue
  /// is kept full. So on a software device, builds share this lock and a submission waits for it.
  [[nodiscard]] std::shared_mutex& building() const { return building_; }
  [[nodiscard]] bool is_software() const { return adapter_.info.kind == DeviceKind::Software; }

  /// Ends the device, and throws `ErrorCode::DeviceLost`. Call it with no queue locked.
  [[noreturn]] void lose(const std::exception& cause);
  void throw_if_lost() const;
  /// For the result of a wait. A driver need report a loss only once, and may then pretend that all
  /// work has finished, so this remembers it.
  void check_or_lose(VkResult result, std::string_view action);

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
  std::vector<Queue> queues_;
  mutable std::shared_mutex building_;
  std::string cause_of_loss_;
  std::atomic<bool> is_lost_ = false;
};

}  // namespace cubedock::vulkan
