#pragma once

#include "execution/streams/failures.hpp"
#include "loader/driver.hpp"
#include "memory/block.hpp"
#include "memory/timeline.hpp"

#include <cubedock/buffer.hpp>
#include <cubedock/drop_queue.hpp>

#include <array>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <string_view>
#include <vector>

namespace cubedock::detail {

/// A plugin's stream, whose commands are numbered from 1. A fence is made only when someone asks
/// about a position, so work that stays on one stream pays for none.
///
/// A failure of queued work is kept until the stream's own user has been told. Until then, each
/// stream that follows the work inherits it.
class Queue final : public Timeline {
 public:
  Queue(const Driver& driver, Lane lane, FlushingPolicy policy, Owned<cubedock_stream> stream);

  /// These two throw no failure of work that has finished.
  [[nodiscard]] bool poll(std::uint64_t position) override;
  void wait(std::uint64_t position) override;
  /// These two are for the stream's user, and throw a failure up to `position`, once.
  [[nodiscard]] bool has_finished(std::uint64_t position);
  void finish(std::uint64_t position);

  /// The position of the last command.
  [[nodiscard]] std::uint64_t issued() const { return issued_.load(std::memory_order_relaxed); }
  /// Has a fence mark the present end of the stream, and gives its position.
  std::uint64_t mark_end();
  [[nodiscard]] bool is_idle() { return !is_shared_ && poll(issued()) && !has_failed(); }
  void synchronize();

  /// Whether other code may queue work on the native stream.
  void share(bool is_shared = true) { is_shared_ = is_shared; }
  /// Gives a position to whatever it has queued so far.
  void count_foreign_work();
  /// Goes on in another stream, after all earlier commands. A fence must mark the present end.
  void move_to(Owned<cubedock_stream> stream);
  /// These two are for a queue whose work has finished. It forgets its last user, and in closing
  /// also gives up its stream, until `move_to` brings another.
  void start_afresh();
  [[nodiscard]] std::shared_ptr<cubedock_stream> close();

  /// The caller of these three holds the lock from `Ordering::begin`.
  [[nodiscard]] cubedock_stream* stream() const { return stream_.get(); }
  /// For the message of a late failure. The name outlives the queue.
  void name_last_command(std::string_view name) {
    recent_[named_++ % recent_.size()] = {issued(), name};
  }
  void unname_last_command() { recent_[--named_ % recent_.size()] = {}; }

  /// Keeps `buffer` until the commands issued so far have finished. Waits where the host is too
  /// far ahead.
  void drop_later(Buffer buffer);
  /// Releases what `drop_later` kept: all of it, waiting if need be, or what has finished.
  void drain_drops();
  void poll_drops();
  /// For a device that closes, whether or not its work could be waited for.
  void abandon_drops() noexcept { drops_ = PendingDropQueue<Buffer, Position>{FlushingPolicy{}}; }

 private:
  friend class Ordering;

  using SharedFence = std::shared_ptr<cubedock_fence>;

  struct Mark {
    std::uint64_t position;
    std::shared_ptr<cubedock_stream> stream;  ///< Outlives its fence.
    SharedFence fence;
  };

  struct Named {
    std::uint64_t position = 0;
    std::string_view name;
  };

  /// The drop queue's fence.
  struct Position {
    Queue* queue;
    std::uint64_t value;

    void wait() const { queue->wait(value); }
    [[nodiscard]] bool reached() const { return queue->poll(value); }
  };

  // The caller of these holds `mutex_`, and for `follow` that of the other queue too.
  [[nodiscard]] Mark mark_covering(std::uint64_t position);
  void retire_marks();
  [[nodiscard]] bool is_reached(const Mark& mark);
  [[nodiscard]] Error late_failure(cubedock_status status, const CallError& error,
                                   std::uint64_t after, std::uint64_t until) const;
  void keep_failure(std::uint64_t after, std::uint64_t until, const Error& failure);
  [[nodiscard]] bool follows(Use use) const;
  void follow(Queue& other, std::uint64_t position);

  void report_failure(std::uint64_t position);

  /// False if another thread has flushed meanwhile.
  bool await_pending_drops(std::unique_lock<std::mutex>& lock);

  const Driver& driver_;

  std::mutex mutex_;  ///< Held while a command is issued.
  std::shared_ptr<cubedock_stream> stream_;
  std::atomic<std::uint64_t> issued_{0};
  std::atomic<bool> is_shared_{false};
  Failures failures_;
  std::uint64_t failures_seen_ = 0;
  std::array<Named, 16> recent_{};
  std::uint64_t named_ = 0;
  std::deque<Mark> marks_;
  std::vector<std::uint64_t> waited_for_;  ///< By lane.

  std::mutex drops_mutex_;
  PendingDropQueue<Buffer, Position> drops_;
  std::uint64_t drops_pending_until_ = 0;
};

}  // namespace cubedock::detail
