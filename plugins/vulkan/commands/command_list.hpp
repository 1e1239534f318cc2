// Commands as the host keeps them until the device is nearly ready for them. A driver's own form is
// far larger: on lavapipe, each descriptor set takes one of the process's 65,530 mappings.
#pragma once

#include "commands/descriptors.hpp"
#include "commands/pipelines.hpp"

#include <cubedock/sdk/backend.hpp>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <variant>
#include <vector>

namespace cubedock::vulkan {

/// The estimated work of one submission. amdgpu resets a card after 2 s of one, and an estimate may
/// be many times too low on a weak device.
constexpr double max_submission_seconds = 0.025;

/// Bytes of the device's address space that a command touches.
struct Access {
  VkDeviceAddress address = 0;
  std::uint64_t size = 0;
  bool writes = false;
};

struct Dispatch {
  Pipeline pipeline;
  std::vector<std::byte> arguments;
  CubeCount cubes;
  std::uint32_t first_y = 0;  ///< Of its cubes.
  VkDescriptorSetLayout set_layout = VK_NULL_HANDLE;
  std::vector<VkDescriptorBufferInfo> bindings;
};

struct Copy {
  VkBuffer destination, source;
  VkBufferCopy region;
};

/// Between the end of all earlier commands and the start of any later one.
struct ClockReading {
  std::shared_ptr<VkQueryPool_T> pool;
  std::uint32_t query;
};

/// One submission's commands, with barriers only between those that depend on each other.
class CommandList {
 public:
  struct Barrier {};
  using Command = std::variant<Barrier, Dispatch, Copy, ClockReading>;

  [[nodiscard]] bool empty() const { return commands_.empty(); }
  [[nodiscard]] double seconds() const { return seconds_; }
  /// Whether it has room for more work that is estimated at `seconds`.
  [[nodiscard]] bool takes(double seconds) const;

  void add(Command command, std::span<const Access> accesses, double seconds);
  void append(const CommandList& other);

  /// Everything is complete and visible, to the host too, before any later submission starts.
  void record(VkCommandBuffer buffer, Descriptors& descriptors) const;

 private:
  void barrier();

  std::vector<Command> commands_;
  std::vector<Access> unordered_;  ///< Since the last barrier.
  std::size_t count_ = 0;          ///< Barriers aside.
  double seconds_ = 0;
};

/// Submissions that follow each other.
using Recording = std::vector<CommandList>;

}  // namespace cubedock::vulkan
