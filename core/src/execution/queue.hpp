#pragma once

#include "loader/driver.hpp"
#include "memory/block.hpp"
#include "memory/timeline.hpp"

#include <cubedock/buffer.hpp>
#include <cubedock/drop_queue.hpp>

#include <deque>
#include <memory>
#include <mutex>
#include <vector>

namespace cubedock::detail {

/// A plugin's stream, whose commands are numbered from 1. A fence is made only when someone asks
/// about a position, so work that stays on one stream pays for none.
class Queue final : public Timeline {
 public:
  Queue(const Driver& driver, Lane lane, FlushingPolicy policy);

  [[nodiscard]] bool poll(std::uint64_t position) override;
  void wait(std::uint64_t position) override;

  /// The position of the last command.
  [[nodiscard]] std::uint64_t issued() const { return issued_.load(std::memory_order_relaxed); }
  /// Has a fence mark the present end of the stream, and gives its position.
  std::uint64_t mark_end();
  void synchronize();

  /// Keeps `buffer` until the commands issued so far have finished. Waits where the host is too
  /// far ahead.
  void drop_later(Buffer buffer);
  /// Releases what `drop_later` kept: all of it, waiting if need be, or what has finished.
  void drain_drops();
  void poll_drops();

 private:
  friend class Ordering;

  using SharedFence = std::shared_ptr<cubedock_fence>;

  struct Mark {
    std::uint64_t position;
    SharedFence fence;
  };

  /// The drop queue's fence.
  struct Position {
    Queue* queue;
    std::uint64_t value;

    void wait() const { queue->wait(value); }
    [[nodiscard]] bool reached() const { return queue->poll(value); }
  };

  // The caller of these holds `mutex_`, and for `wait_on_device` that of the other queue too.
  [[nodiscard]] Mark mark_covering(std::uint64_t position);
  void retire_marks();
  [[nodiscard]] bool follows(Use use) const;
  void wait_on_device(Queue& other, std::uint64_t position);

  const Driver& driver_;

  std::mutex mutex_;  ///< Held while a command is issued.
  Owned<cubedock_stream> stream_;
  std::atomic<std::uint64_t> issued_{0};
  std::deque<Mark> marks_;
  std::vector<std::uint64_t> waited_for_;  ///< By lane.

  std::mutex drops_mutex_;
  PendingDropQueue<Buffer, Position> drops_;
};

}  // namespace cubedock::detail
