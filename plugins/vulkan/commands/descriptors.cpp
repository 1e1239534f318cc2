#include "commands/descriptors.hpp"

namespace cubedock::vulkan {

Owned<VkDescriptorSetLayout> Descriptors::create_layout(const Context& context,
                                                        std::uint32_t binding_count) {
  std::vector<VkDescriptorSetLayoutBinding> bindings;
  for (std::uint32_t i = 0; i < binding_count; ++i) {
    bindings.push_back({i, VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 1, VK_SHADER_STAGE_COMPUTE_BIT});
  }
  return context.create(vkCreateDescriptorSetLayout, vkDestroyDescriptorSetLayout,
                        {.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
                         .bindingCount = binding_count,
                         .pBindings = bindings.data()},
                        "describe a shader's bindings");
}

VkDescriptorSet Descriptors::write(VkDescriptorSetLayout layout,
                                   std::span<const VkDescriptorBufferInfo> buffers) {
  const auto count = static_cast<std::uint32_t>(buffers.size());
  if (count > room_) start_pool();
  const VkDescriptorSetAllocateInfo info{.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO,
                                         .descriptorPool = pools_[pools_used_ - 1].get(),
                                         .descriptorSetCount = 1,
                                         .pSetLayouts = &layout};
  VkDescriptorSet set = VK_NULL_HANDLE;
  check(vkAllocateDescriptorSets(context_.device(), &info, &set), "bind a shader's buffers");
  room_ -= count;

  // One write runs on into the bindings that follow.
  const VkWriteDescriptorSet all{.sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
                                 .dstSet = set,
                                 .descriptorCount = count,
                                 .descriptorType = VK_DESCRIPTOR_TYPE_STORAGE_BUFFER,
                                 .pBufferInfo = buffers.data()};
  vkUpdateDescriptorSets(context_.device(), 1, &all, 0, nullptr);
  return set;
}

void Descriptors::reset() {
  for (; pools_used_ != 0; --pools_used_) {
    vkResetDescriptorPool(context_.device(), pools_[pools_used_ - 1].get(), 0);
  }
  room_ = 0;
}

void Descriptors::start_pool() {
  constexpr std::uint32_t capacity = 2 * max_bindings;
  if (pools_used_ == pools_.size()) {
    const VkDescriptorPoolSize size{VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, capacity};
    pools_.push_back(context_.create(vkCreateDescriptorPool, vkDestroyDescriptorPool,
                                     {.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO,
                                      .maxSets = capacity,
                                      .poolSizeCount = 1,
                                      .pPoolSizes = &size},
                                     "create a descriptor pool"));
  }
  ++pools_used_;
  room_ = capacity;
}

}  // namespace cubedock::vulkan
