#pragma once

#include "driver/context.hpp"

#include <cstdint>
#include <map>
#include <mutex>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

namespace cubedock::vulkan {

/// The SPIR-V that the build embedded under a name such as "tiled_f32", or nothing.
std::span<const std::uint32_t> find_shader(std::string_view name);

/// Those shaders take all their arguments as push constants, of which every device has this many
/// bytes.
constexpr std::uint32_t max_argument_size = 128;

struct PipelineRecipe {
  std::string name;  ///< For messages.
  std::span<const std::uint32_t> code;
  const char* entry_point = "main";
  std::map<std::uint32_t, std::uint32_t> constants;  ///< By their ids.
  VkPipelineLayout layout = VK_NULL_HANDLE;
  std::uint32_t plane_size = 0;  ///< Enforced, unless zero.
  bool has_full_planes = false;
  VkPipelineCreateFlags flags = 0;
};

Owned<VkPipeline> build_pipeline(const Context& context, const PipelineRecipe& recipe);
Owned<VkPipelineLayout> create_pipeline_layout(const Context& context, std::uint32_t argument_size,
                                               VkDescriptorSetLayout set = VK_NULL_HANDLE);

struct Pipeline {
  VkPipeline handle = VK_NULL_HANDLE;
  VkPipelineLayout layout = VK_NULL_HANDLE;
};

/// The plugin's own pipelines, each built on first use and kept until the device closes.
/// Thread-safe.
class Pipelines {
 public:
  explicit Pipelines(const Context& context)
      : context_(context), layout_(create_pipeline_layout(context, max_argument_size)) {}

  /// `constants[i]` is specialization constant i.
  [[nodiscard]] Pipeline get(const std::string& shader, std::span<const std::uint32_t> constants,
                             std::uint32_t plane_size = 0);

 private:
  struct Entry {
    std::mutex mutex;
    Owned<VkPipeline> pipeline;
  };

  const Context& context_;
  Owned<VkPipelineLayout> layout_;
  std::mutex mutex_;
  std::map<std::tuple<std::string, std::vector<std::uint32_t>>, Entry> entries_;
};

}  // namespace cubedock::vulkan
