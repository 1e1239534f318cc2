#pragma once

#include "commands/command_list.hpp"
#include "commands/timeline.hpp"

#include <deque>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

namespace cubedock::vulkan {

/// The work that a queue's driver holds, and the command buffers for it. Not thread-safe.
class Submissions {
 public:
  Submissions(Queue& queue, std::shared_ptr<Timeline> timeline)
      : queue_(queue), timeline_(std::move(timeline)) {}
  Submissions(const Submissions&) = delete;
  Submissions& operator=(const Submissions&) = delete;
  ~Submissions();

  /// What must finish before `submit` may be called with these waits, if anything.
  [[nodiscard]] std::optional<Position> find_obstacle(const std::vector<Position>& waits);
  /// Under the timeline's next number.
  void submit(std::shared_ptr<const CommandList> commands, std::vector<Position> waits);
  /// Lets go of all up to a number that has been reached.
  void retire(std::uint64_t number);

 private:
  struct Slot {
    explicit Slot(const Context& context);

    Descriptors descriptors;
    Owned<VkCommandPool> pool;
    VkCommandBuffer buffer = VK_NULL_HANDLE;
    // These two own objects that the buffer uses.
    std::shared_ptr<const CommandList> commands;
    std::vector<Position> waits;
  };

  void record(Slot& slot) const;

  Queue& queue_;
  std::shared_ptr<Timeline> timeline_;
  std::deque<std::unique_ptr<Slot>> in_flight_;
  std::vector<std::unique_ptr<Slot>> spare_;
  std::uint64_t retired_ = 0;
};

}  // namespace cubedock::vulkan
