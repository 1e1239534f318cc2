#pragma once

#include "execution/streams/device_stream.hpp"

#include <deque>
#include <map>
#include <mutex>
#include <utility>
#include <vector>

namespace cubedock::detail {

/// The streams of one device. They last as long as it does, since memory refers to their positions,
/// but only those that are lent, and a few spare ones, hold a handle of the plugin's.
class StreamPool {
 public:
  StreamPool(const Driver& driver, DropQueue::Settings drop_settings)
      : driver_(driver), drop_settings_(std::move(drop_settings)) {}
  StreamPool(const StreamPool&) = delete;
  StreamPool& operator=(const StreamPool&) = delete;
  ~StreamPool();

  /// An idle stream. Waits while too many of those that were given back are still at work.
  [[nodiscard]] DeviceStream& borrow();
  /// One whose commands go to someone else's stream.
  [[nodiscard]] DeviceStream& borrow_over(void* native);
  void give_back(DeviceStream& stream) noexcept;
  [[nodiscard]] bool has_lent_several();

  /// These two close the spare streams whose work has finished: all, or all but a few.
  void trim();
  void close_surplus();

  /// The present end of each stream that may still be at work.
  [[nodiscard]] Uses unfinished();
  /// Waits for every upload, and releases its pinned memory.
  void drain_drops();
  [[nodiscard]] std::vector<DeviceStream*> all();

 private:
  using Spares = std::deque<DeviceStream*>;

  /// Null where it would have to wait.
  [[nodiscard]] DeviceStream* try_borrow();
  /// Looks at no more than `looks` streams, and leaves at least `kept`.
  void close_finished(Spares& spares, std::size_t kept, std::size_t looks);
  /// The caller holds `mutex_`.
  [[nodiscard]] DeviceStream& open(Owned<cubedock_stream> handle);

  const Driver& driver_;
  const DropQueue::Settings drop_settings_;

  std::mutex mutex_;
  std::deque<DeviceStream> streams_;
  std::size_t lent_ = 0;
  Spares spares_;
  Spares foreign_spares_;
  std::map<const DeviceStream*, void*> foreign_streams_;
  std::map<StreamId, DeviceStream*> closed_;
};

}  // namespace cubedock::detail
