// Recording commands so that each sees what the earlier ones wrote.
#pragma once

#include "context.hpp"
#include "descriptors.hpp"
#include "pipelines.hpp"

#include <cubedock/sdk/backend.hpp>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

namespace cubedock::vulkan {

/// Bytes of the device's address space that a command touches.
struct Access {
  VkDeviceAddress address = 0;
  std::uint64_t size = 0;
  bool writes = false;
};

struct Dispatch {
  Pipeline pipeline;
  CubeCount cubes;
  std::span<const std::byte> arguments;
  std::span<const Access> accesses;
  VkDescriptorSetLayout set_layout = VK_NULL_HANDLE;
  std::span<const VkDescriptorBufferInfo> bindings;
};

/// A command buffer that puts barriers only between commands that depend on each other.
class Commands {
 public:
  Commands(const Context& context, VkCommandBufferLevel level);

  [[nodiscard]] VkCommandBuffer buffer() const { return buffer_; }
  [[nodiscard]] std::size_t count() const { return count_; }

  /// Forgets the earlier contents, which must have finished. A primary buffer runs once; a
  /// secondary one any number of times.
  void begin();
  /// Everything is complete and visible, to the host too, before any later command starts.
  void end();

  void copy(sdk::Address destination, sdk::Address source, std::uint64_t size);
  void dispatch(const Dispatch& dispatch);
  void execute(std::shared_ptr<const Commands> secondary);
  /// Between the end of all earlier commands and the start of any later one.
  void write_timestamp(std::shared_ptr<VkQueryPool_T> pool, std::uint32_t query);
  /// Holds an object that the commands use until they have finished.
  void keep(std::shared_ptr<const void> object) { kept_.push_back(std::move(object)); }
  void release_kept() { kept_.clear(); }

 private:
  void barrier();
  void order(std::span<const Access> accesses);
  void emit_barrier(VkPipelineStageFlags also_stages, VkAccessFlags also_accesses);

  const Context& context_;
  VkCommandBufferLevel level_;
  std::vector<std::shared_ptr<const void>> kept_;
  Descriptors descriptors_{context_};
  Owned<VkCommandPool> pool_;
  VkCommandBuffer buffer_ = VK_NULL_HANDLE;
  VkPipeline bound_ = VK_NULL_HANDLE;
  std::vector<Access> unordered_;  ///< Since the last barrier.
  std::size_t count_ = 0;
};

/// What streams and recorders have in common: somewhere to put commands.
class CommandSink : public sdk::Stream {
 public:
  void copy(sdk::Address destination, sdk::Address source, std::uint64_t size) final;
  void transform(const sdk::Transform& transform) final;
  void dispatch(const Dispatch& dispatch) { open().commands.dispatch(dispatch); }

 protected:
  /// The right to add to `commands`, for as long as it lives.
  struct Opening {
    std::unique_lock<std::mutex> lock;
    Commands& commands;
  };

  CommandSink(Context& context, Pipelines& pipelines) : context_(context), pipelines_(pipelines) {}

  [[nodiscard]] virtual Opening open() = 0;

  Context& context_;
  Pipelines& pipelines_;
};

}  // namespace cubedock::vulkan
