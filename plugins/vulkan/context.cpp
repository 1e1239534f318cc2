#include "context.hpp"

#include "features.hpp"

#include <algorithm>
#include <utility>

namespace cubedock::vulkan {
namespace {

std::uint32_t queue_count(const Adapter& adapter) {
  // Every queue lengthens the start, and a few already keep a device full.
  return std::min(adapter.family.properties.queueCount, 4U);
}

/// Gives the extensions that the features need.
std::vector<const char*> enable_matrices(const Adapter& adapter, Features& features) {
  if (adapter.plane_matrices.empty()) return {};
  std::vector extensions{VK_KHR_COOPERATIVE_MATRIX_EXTENSION_NAME};
  chain(features.core, features.v13);
  chain(features.core, features.matrix);
  features.matrix.cooperativeMatrix = VK_TRUE;
  features.v12.vulkanMemoryModel = VK_TRUE;
  features.v12.vulkanMemoryModelDeviceScope = VK_TRUE;
  features.v12.shaderFloat16 = VK_TRUE;
  features.v12.shaderInt8 = VK_TRUE;
  features.v13.subgroupSizeControl = VK_TRUE;
  features.v13.computeFullSubgroups = VK_TRUE;
  features.v13.maintenance4 = VK_TRUE;
  if (std::ranges::count(adapter.plane_matrices, DType::BF16, &MatrixShape::input) != 0) {
    extensions.push_back(VK_KHR_SHADER_BFLOAT16_EXTENSION_NAME);
    chain(features.core, features.bf16);
    features.bf16.shaderBFloat16Type = VK_TRUE;
    features.bf16.shaderBFloat16CooperativeMatrix = VK_TRUE;
  }
  if (!adapter.cube_matrices.shapes.empty()) {
    extensions.push_back(VK_NV_COOPERATIVE_MATRIX_2_EXTENSION_NAME);
    chain(features.core, features.matrix2);
    features.matrix2.cooperativeMatrixWorkgroupScope = VK_TRUE;
    features.matrix2.cooperativeMatrixFlexibleDimensions = VK_TRUE;
    features.matrix2.cooperativeMatrixTensorAddressing = VK_TRUE;
    features.matrix2.cooperativeMatrixPerElementOperations = VK_TRUE;
  }
  return extensions;
}

VkDevice create_device(const Adapter& adapter) {
  Features features;
  features.core.features.shaderInt64 = VK_TRUE;
  features.core.features.shaderFloat64 = adapter.has_f64;
  features.core.features.sparseBinding = adapter.max_sparse_size != 0;
  features.core.features.sparseResidencyBuffer = adapter.max_sparse_size != 0;
  features.v11.storageBuffer16BitAccess = VK_TRUE;
  features.v12.storageBuffer8BitAccess = VK_TRUE;
  features.v12.hostQueryReset = VK_TRUE;
  features.v12.timelineSemaphore = VK_TRUE;
  features.v12.bufferDeviceAddress = VK_TRUE;
  const auto extensions = enable_matrices(adapter, features);

  const std::vector priorities(queue_count(adapter), 1.0F);
  const VkDeviceQueueCreateInfo queues{.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                       .queueFamilyIndex = adapter.family.index,
                                       .queueCount = queue_count(adapter),
                                       .pQueuePriorities = priorities.data()};
  const VkDeviceCreateInfo info{
      .sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
      .pNext = &features.core,
      .queueCreateInfoCount = 1,
      .pQueueCreateInfos = &queues,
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
      queues_(queue_count(adapter_)) {
  for (std::uint32_t i = 0; i < queues_.size(); ++i) {
    vkGetDeviceQueue(device_, adapter_.family.index, i, &queues_[i].handle);
  }
}

Context::~Context() {
  vkDeviceWaitIdle(device_);
  vkDestroyDevice(device_, nullptr);
}

Queue& Context::queue_for_new_stream() {
  return queues_[stream_count_++ % std::max<std::size_t>(queues_.size() - 1, 1)];
}

}  // namespace cubedock::vulkan
