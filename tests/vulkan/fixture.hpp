#pragma once

#include "support/devices.hpp"

#include <catch2/matchers/catch_matchers_string.hpp>
#include <vulkan/vulkan_core.h>

#include <vector>

namespace cubedock::test {

using Catch::Matchers::ContainsSubstring;
using Floats = std::vector<float>;

inline void need_vulkan(const Device& device) {
  if (device.backend() != "vulkan") SKIP("it is about the vulkan backend");
}

inline void need_software(const Device& device) {
  need_vulkan(device);
  if (device.info().kind != DeviceKind::Software) SKIP("only a software device is disguised");
}

inline VkPhysicalDeviceLimits limits_of(const Device& device) {
  VkPhysicalDeviceProperties properties{};
  vkGetPhysicalDeviceProperties(
      static_cast<VkPhysicalDevice>(native_device(device).physical_device), &properties);
  return properties.limits;
}

inline Tensor upload(const Stream& stream, const Floats& values) {
  return stream.upload<float>(values, {values.size()});
}

}  // namespace cubedock::test
