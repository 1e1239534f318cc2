#include "matmul/subnormals.hpp"

#include "fixture.hpp"

namespace cubedock::test {
namespace {

VkPhysicalDeviceFloatControlsProperties controls_of(const Device& device) {
  need_vulkan(device);
  VkPhysicalDeviceFloatControlsProperties controls{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FLOAT_CONTROLS_PROPERTIES};
  VkPhysicalDeviceProperties2 all{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, &controls};
  vkGetPhysicalDeviceProperties2(
      static_cast<VkPhysicalDevice>(native_device(device).physical_device), &all);
  return controls;
}

DEVICE_TEST_CASE("subnormal f32 numbers are kept where the device can", "[subnormals]") {
  if (controls_of(device).shaderDenormPreserveFloat32 == VK_FALSE) {
    SKIP("the device lacks shaderDenormPreserveFloat32");
  }
  check_subnormals<float>(device, -130);
}

DEVICE_TEST_CASE("subnormal f64 numbers are kept where the device can", "[subnormals]") {
  if (controls_of(device).shaderDenormPreserveFloat64 == VK_FALSE || !takes(device, DType::F64)) {
    SKIP("the device lacks shaderDenormPreserveFloat64");
  }
  check_subnormals<double>(device, -1030);
}

}  // namespace
}  // namespace cubedock::test
