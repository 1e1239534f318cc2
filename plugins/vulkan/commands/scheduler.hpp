#pragma once

#include "commands/command_sink.hpp"
#include "commands/submissions.hpp"

#include <chrono>
#include <condition_variable>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

namespace cubedock::vulkan {

/// Feeds one queue with the commands of the streams that share it. Thread-safe.
///
/// A submission costs as much as dozens of commands, so each stream gathers them into a batch. That
/// is due when it is full, when a fence follows it, or once it has lingered for a moment. Batches
/// go to the driver in the order in which they were begun, and only a few at a time. The rest wait
/// here, for the scheduler's own thread, so that no caller has to wait for the device.
class Scheduler {
 public:
  /// A stream's last batch.
  struct Cursor {
    std::uint64_t number = 0;
    CommandList* commands = nullptr;  ///< Valid until the batch is due.
  };

  Scheduler(Context& context, Queue& queue);
  Scheduler(const Scheduler&) = delete;
  Scheduler& operator=(const Scheduler&) = delete;
  ~Scheduler();

  [[nodiscard]] Position position_of(const Cursor& cursor) const {
    return {timeline_, cursor.number};
  }

  /// Each of these three moves `cursor` on to the batch that it adds to.
  [[nodiscard]] Opening open(Cursor& cursor, double seconds);
  void wait(Cursor& cursor, const Position& position);
  void replay(Cursor& cursor, const std::shared_ptr<const Recording>& graph);

  /// Makes the batch due, and submits it at once if that is quick.
  void flush(const Cursor& cursor);
  /// Frees what served the work up to a number that has been reached.
  void retire(std::uint64_t number);

 private:
  /// A stream's own commands, or the many submissions of a long graph.
  struct Batch {
    std::shared_ptr<const Recording> lists;
    std::size_t next = 0;  ///< The first of them that is left to submit.
    std::vector<Position> waits;
    std::chrono::steady_clock::time_point deadline;
  };

  /// Locks `mutex_`.
  [[nodiscard]] std::unique_lock<std::mutex> admit();
  // These two need `mutex_`.
  void begin_batch(Cursor& cursor);
  void make_due(std::uint64_t number);

  void serve();
  /// Needs `submitting_`. Gives what stopped it short.
  std::optional<Position> submit_up_to(std::uint64_t number);

  Context& context_;
  std::shared_ptr<Timeline> timeline_;

  std::mutex submitting_;
  Submissions submissions_;

  std::mutex mutex_;
  std::deque<Batch> batches_;
  // Submissions are counted as they are begun, become due and have been made.
  std::uint64_t begun_ = 0, due_ = 0, made_ = 0;
  bool stopping_ = false;
  std::condition_variable wake_, room_;
  std::thread thread_;
};

}  // namespace cubedock::vulkan
