#pragma once

#include "memory/stream_progress.hpp"

#include <cubedock/buffer.hpp>
#include <cubedock/drop_queue.hpp>

#include <cstdint>
#include <functional>
#include <mutex>

namespace cubedock::detail {

class DeviceStream;

/// A flush that came because a limit was reached.
struct DropQueueFlush {
  StreamId stream_id;
  std::uint64_t count;
  std::uint64_t size;
  double seconds_waited;  ///< For the batch before it.
};

/// Keeps the pinned memory of a stream's uploads until the device has read it. Any thread may call
/// it.
class DropQueue {
 public:
  struct Settings {
    FlushingPolicy policy;
    std::function<void(const DropQueueFlush&)> report;  ///< Called under no lock.
  };

  /// Both outlive it.
  DropQueue(DeviceStream& stream, const Settings& settings)
      : stream_(stream), settings_(settings), batches_(settings.policy) {}

  /// Keeps `buffer` until the commands issued so far have finished. Waits where the host is too
  /// far ahead.
  void push(Buffer buffer);
  /// These two release what was kept: all of it, waiting if need be, or what has finished.
  void drain();
  void poll();
  /// For a device that closes, whether or not its work could be waited for.
  void abandon() noexcept { batches_ = PendingDropQueue<Buffer, Fence>{}; }

 private:
  struct Fence {
    StreamProgress* stream;
    std::uint64_t position;

    void wait() const { stream->wait(position); }
    [[nodiscard]] bool reached() const { return stream->poll(position); }
  };

  /// False if another thread has flushed meanwhile.
  bool await_pending(std::unique_lock<std::mutex>& lock);

  DeviceStream& stream_;
  const Settings& settings_;

  std::mutex mutex_;
  PendingDropQueue<Buffer, Fence> batches_;
  std::uint64_t pending_until_ = 0;
};

}  // namespace cubedock::detail
