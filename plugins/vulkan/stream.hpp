#pragma once

#include "commands.hpp"
#include "timeline.hpp"

#include <chrono>
#include <condition_variable>
#include <deque>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

namespace cubedock::vulkan {

/// A submission costs as much as dozens of commands, so a stream gathers them into batches. A batch
/// is submitted when it is full, when a fence follows it, or else by the stream's own thread once
/// it has lingered for a moment.
class Stream final : public CommandSink {
 public:
  Stream(Context& context, Pipelines& pipelines);
  ~Stream() override;

  std::unique_ptr<sdk::Fence> create_fence() override;
  void wait(sdk::Fence& fence) override;
  std::unique_ptr<sdk::Timestamp> create_timestamp() override;
  void replay(sdk::Graph& graph) override;

 private:
  Opening open() override;
  void submit_lingering_batches();

  // These need `mutex_`.
  void recycle_finished_batches();
  void submit();

  Queue& queue_;
  std::shared_ptr<Timeline> timeline_;
  std::shared_ptr<VkQueryPool_T> queries_;
  std::uint32_t queries_used_ = 0;

  std::mutex mutex_;
  std::unique_ptr<Commands> open_;
  std::chrono::steady_clock::time_point deadline_;  ///< Of the open batch.
  std::vector<Position> waits_;                     ///< That precede the open batch.
  std::deque<std::unique_ptr<Commands>> in_flight_;
  std::vector<std::unique_ptr<Commands>> spare_;
  std::uint64_t submitted_ = 0;

  bool thread_is_idle_ = false;
  bool closing_ = false;
  std::condition_variable wake_;
  std::thread thread_;
};

}  // namespace cubedock::vulkan
