#pragma once

#include "context.hpp"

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

/// Shaders take all their arguments as push constants, of which every device has this many bytes.
constexpr std::uint32_t max_argument_size = 128;

/// A device's pipelines, each built on first use and kept until the device closes. Thread-safe.
class Pipelines {
 public:
  explicit Pipelines(const Context& context);

  [[nodiscard]] VkPipelineLayout layout() const { return layout_.get(); }

  /// `constants[i]` is specialization constant i. A `plane_size` other than zero is enforced.
  [[nodiscard]] VkPipeline get(const std::string& shader, std::span<const std::uint32_t> constants,
                               std::uint32_t plane_size = 0);

 private:
  struct Entry {
    std::mutex mutex;
    Owned<VkPipeline> pipeline;
  };

  Owned<VkPipeline> build(const std::string& shader, std::span<const std::uint32_t> constants,
                          std::uint32_t plane_size) const;

  const Context& context_;
  Owned<VkPipelineLayout> layout_;
  std::mutex mutex_;
  std::map<std::tuple<std::string, std::vector<std::uint32_t>>, Entry> entries_;
};

}  // namespace cubedock::vulkan
