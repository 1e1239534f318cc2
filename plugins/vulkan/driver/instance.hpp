#pragma once

#include "driver/api.hpp"

#include <cubedock/sdk/backend.hpp>

namespace cubedock::vulkan {

/// The connection to the Vulkan loader.
class Instance {
 public:
  /// With `validation`, every warning and error of the layer is logged as an error.
  Instance(sdk::Host host, bool validation);
  Instance(const Instance&) = delete;
  Instance& operator=(const Instance&) = delete;
  ~Instance();

  [[nodiscard]] VkInstance get() const { return instance_; }

  /// The loader exports no function of an extension.
  template <class Function>
  [[nodiscard]] Function find(const char* name) const {
    return reinterpret_cast<Function>(vkGetInstanceProcAddr(instance_, name));
  }

 private:
  sdk::Host host_;
  VkInstance instance_ = VK_NULL_HANDLE;
  VkDebugUtilsMessengerEXT messenger_ = VK_NULL_HANDLE;
};

}  // namespace cubedock::vulkan
