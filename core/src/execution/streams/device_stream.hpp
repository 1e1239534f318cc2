#pragma once

#include "execution/streams/drop_queue.hpp"
#include "execution/streams/failures.hpp"
#include "loader/driver.hpp"
#include "memory/block.hpp"
#include "memory/stream_progress.hpp"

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
class DeviceStream final : public StreamProgress {
 public:
  DeviceStream(const Driver& driver, StreamId id, const DropQueue::Settings& drop_settings,
               Owned<cubedock_stream> handle);

  /// For the pools and other streams. Work that failed counts as finished, and throws nothing.
  [[nodiscard]] bool poll(std::uint64_t position) override;
  void wait(std::uint64_t position) override;
  /// The same for the stream's user. If work up to `position` failed, the first call throws that.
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
  /// Goes on in another of the plugin's streams, after all earlier commands. A fence must mark the
  /// present end.
  void move_to(Owned<cubedock_stream> handle);
  /// These two are for a stream whose work has finished. It forgets its last user, and in closing
  /// also gives up its handle, until `move_to` brings another.
  void start_afresh();
  [[nodiscard]] std::shared_ptr<cubedock_stream> close();

  /// The caller of these three holds the lock from `Ordering::begin`.
  [[nodiscard]] cubedock_stream* handle() const { return handle_.get(); }
  /// For the message of a late failure. The name outlives the stream.
  void name_last_command(std::string_view name) {
    recent_[named_++ % recent_.size()] = {issued(), name};
  }
  void unname_last_command() { recent_[--named_ % recent_.size()] = {}; }

  DropQueue drops;

 private:
  friend class Ordering;

  using SharedFence = std::shared_ptr<cubedock_fence>;

  struct Mark {
    std::uint64_t position;
    std::shared_ptr<cubedock_stream> handle;  ///< Outlives its fence.
    SharedFence fence;
  };

  struct Named {
    std::uint64_t position = 0;
    std::string_view name;
  };

  // The caller of these holds `mutex_`, and for `follow` that of the other stream too.
  [[nodiscard]] Mark mark_covering(std::uint64_t position);
  void retire_marks();
  [[nodiscard]] bool is_reached(const Mark& mark);
  [[nodiscard]] Error late_failure(cubedock_status status, const CallError& error,
                                   std::uint64_t after, std::uint64_t until) const;
  void keep_failure(std::uint64_t after, std::uint64_t until, const Error& failure);
  [[nodiscard]] bool follows(Use use) const;
  void follow(DeviceStream& other, std::uint64_t position);

  void report_failure(std::uint64_t position);

  const Driver& driver_;

  std::mutex mutex_;  ///< Held while a command is issued.
  std::shared_ptr<cubedock_stream> handle_;
  std::atomic<std::uint64_t> issued_{0};
  std::atomic<bool> is_shared_{false};
  Failures failures_;
  std::uint64_t failures_seen_ = 0;
  std::array<Named, 16> recent_{};
  std::uint64_t named_ = 0;
  std::deque<Mark> marks_;
  std::vector<std::uint64_t> waited_for_;  ///< By stream id.
};

}  // namespace cubedock::detail
