#include "driver/features.hpp"

#include <algorithm>

namespace cubedock::vulkan {

bool has_extension(VkPhysicalDevice device, std::string_view name) {
  return std::ranges::any_of(
      enumerate(VkExtensionProperties{}, vkEnumerateDeviceExtensionProperties, device, nullptr),
      [&](const VkExtensionProperties& extension) { return extension.extensionName == name; });
}

Features::Features(VkPhysicalDevice device) {
  const auto add = [&](auto& structure, const char* extension) {
    if (!has_extension(device, extension)) return;
    chain(core, structure);
    extensions_.push_back(extension);
  };
  chain(core, v11);
  chain(core, v12);
  add(atomics, VK_EXT_SHADER_ATOMIC_FLOAT_EXTENSION_NAME);
  add(reconvergence, VK_KHR_SHADER_MAXIMAL_RECONVERGENCE_EXTENSION_NAME);
  VkPhysicalDeviceProperties properties{};
  vkGetPhysicalDeviceProperties(device, &properties);
  if (properties.apiVersion >= VK_API_VERSION_1_3) {
    chain(core, v13);
    add(matrix, VK_KHR_COOPERATIVE_MATRIX_EXTENSION_NAME);
    add(matrix2, VK_NV_COOPERATIVE_MATRIX_2_EXTENSION_NAME);
    add(bf16, VK_KHR_SHADER_BFLOAT16_EXTENSION_NAME);
  }
  vkGetPhysicalDeviceFeatures2(device, &core);
  drop_costly();
}

// These slow every shader or allocation, whether or not it needs them.
void Features::drop_costly() {
  core.features.robustBufferAccess = VK_FALSE;
  v11.protectedMemory = VK_FALSE;
  v12.descriptorBindingUniformBufferUpdateAfterBind = VK_FALSE;
  v12.bufferDeviceAddressCaptureReplay = VK_FALSE;
  v12.bufferDeviceAddressMultiDevice = VK_FALSE;
  v13.robustImageAccess = VK_FALSE;
  matrix.cooperativeMatrixRobustBufferAccess = VK_FALSE;
}

std::map<spv::Capability, const char*> Features::missing() const {
  std::map<spv::Capability, const char*> names;
  const auto note = [&](spv::Capability capability, VkBool32 present, const char* name) {
    if (present == VK_FALSE) names[capability] = name;
  };
  using enum spv::Capability;
  note(Float16, v12.shaderFloat16, "shaderFloat16");
  note(Float64, core.features.shaderFloat64, "shaderFloat64");
  note(Int64Atomics, v12.shaderBufferInt64Atomics | v12.shaderSharedInt64Atomics, "64-bit atomics");
  note(Int16, core.features.shaderInt16, "shaderInt16");
  note(Int8, v12.shaderInt8, "shaderInt8");
  note(StoragePushConstant16, v11.storagePushConstant16, "storagePushConstant16");
  note(StoragePushConstant8, v12.storagePushConstant8, "storagePushConstant8");
  note(BFloat16TypeKHR, bf16.shaderBFloat16Type, "shaderBFloat16Type");
  note(VulkanMemoryModel, v12.vulkanMemoryModel, "vulkanMemoryModel");
  note(CooperativeMatrixTensorAddressingNV, matrix2.cooperativeMatrixTensorAddressing,
       "cooperativeMatrixTensorAddressing");
  note(DotProduct, v13.shaderIntegerDotProduct, "shaderIntegerDotProduct");
  note(CooperativeMatrixKHR, matrix.cooperativeMatrix, "cooperativeMatrix");
  note(AtomicFloat32AddEXT,
       atomics.shaderBufferFloat32AtomicAdd | atomics.shaderSharedFloat32AtomicAdd,
       "atomic addition of floats");
  return names;
}

}  // namespace cubedock::vulkan
