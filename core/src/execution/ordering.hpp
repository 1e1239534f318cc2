#pragma once

#include "execution/queue.hpp"
#include "memory/block.hpp"
#include "support/spin_lock.hpp"

#include <mutex>
#include <optional>
#include <span>

namespace cubedock::detail {

struct BlockAccess {
  Block* block;
  bool writes;
};

/// The right to issue one command to a plugin's stream.
struct Command {
  std::unique_lock<std::mutex> lock;
  cubedock_stream* stream;
  std::uint64_t position;
};

/// Orders the commands of a device's streams by the memory that they touch: a read follows the
/// last write, and a write follows that and every read since. All waits are on the device.
class Ordering {
 public:
  /// Makes `queue` follow every conflicting use, and notes the new ones.
  [[nodiscard]] Command begin(Queue& queue, std::span<const BlockAccess> accesses);
  /// Makes `queue` follow a position of another.
  void follow(Queue& queue, Use use);

 private:
  /// Notes the accesses, or changes nothing and gives a use that the queue does not yet follow.
  [[nodiscard]] std::optional<Use> claim(Queue& queue, std::span<const BlockAccess> accesses);
  /// Gives the lock on `queue`.
  [[nodiscard]] std::unique_lock<std::mutex> claim_across_queues(
      Queue& queue, std::span<const BlockAccess> accesses);

  /// Guards the uses of live blocks.
  SpinLock uses_;
};

}  // namespace cubedock::detail
