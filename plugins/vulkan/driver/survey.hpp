#pragma once

#include "driver/features.hpp"

namespace cubedock::vulkan {

/// All that the driver says of a device. A structure whose extension is missing stays zero.
struct Survey {
  explicit Survey(VkPhysicalDevice device) : features(device) {
    vkGetPhysicalDeviceProperties(device, &core.properties);
    chain(core, v11);
    chain(core, v12);
    if (core.properties.apiVersion >= VK_API_VERSION_1_3) chain(core, v13);
    if (has_extension(device, VK_NV_SHADER_SM_BUILTINS_EXTENSION_NAME)) chain(core, nvidia);
    if (has_extension(device, VK_AMD_SHADER_CORE_PROPERTIES_2_EXTENSION_NAME)) chain(core, amd);
    if (has_extension(device, VK_NV_COOPERATIVE_MATRIX_2_EXTENSION_NAME)) chain(core, matrix2);
    vkGetPhysicalDeviceProperties2(device, &core);
  }

  Features features;
  VkPhysicalDeviceProperties2 core{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2};
  VkPhysicalDeviceVulkan11Properties v11{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_PROPERTIES};
  VkPhysicalDeviceVulkan12Properties v12{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_PROPERTIES};
  VkPhysicalDeviceVulkan13Properties v13{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_3_PROPERTIES};
  VkPhysicalDeviceCooperativeMatrix2PropertiesNV matrix2{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_COOPERATIVE_MATRIX_2_PROPERTIES_NV};
  VkPhysicalDeviceShaderSMBuiltinsPropertiesNV nvidia{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_SM_BUILTINS_PROPERTIES_NV};
  VkPhysicalDeviceShaderCoreProperties2AMD amd{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_CORE_PROPERTIES_2_AMD};
};

}  // namespace cubedock::vulkan
