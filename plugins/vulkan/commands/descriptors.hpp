#pragma once

#include "driver/context.hpp"

#include <cstdint>
#include <span>
#include <vector>

namespace cubedock::vulkan {

/// Of one set.
constexpr std::uint32_t max_bindings = 256;

/// The descriptor sets of one command buffer. Each binds storage buffers from binding 0 on.
class Descriptors {
 public:
  explicit Descriptors(const Context& context) : context_(context) {}

  [[nodiscard]] static Owned<VkDescriptorSetLayout> create_layout(const Context& context,
                                                                  std::uint32_t binding_count);

  /// Valid until `reset`.
  [[nodiscard]] VkDescriptorSet write(VkDescriptorSetLayout layout,
                                      std::span<const VkDescriptorBufferInfo> buffers);
  void reset();

 private:
  void start_pool();

  const Context& context_;
  std::vector<Owned<VkDescriptorPool>> pools_;
  std::size_t pools_used_ = 0;
  std::uint32_t room_ = 0;  ///< For bindings, in the last pool that is used.
};

}  // namespace cubedock::vulkan
