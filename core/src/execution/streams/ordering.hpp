#pragma once

#include "execution/streams/queue.hpp"
#include "memory/block.hpp"
#include "memory/shared_bytes.hpp"
#include "support/spin_lock.hpp"

#include <functional>
#include <mutex>
#include <optional>
#include <span>

namespace cubedock::detail {

struct BlockAccess {
  Block* block;
  bool writes;
};

/// Orders the commands of a device's streams by the memory that they touch: a read follows the
/// last write, and a write follows that and every read since. Streams wait on the device.
class Ordering {
 public:
  /// Makes `queue` follow every conflicting use, and notes the new ones at its next position.
  /// Gives the lock on the queue.
  [[nodiscard]] std::unique_lock<std::mutex> begin(Queue& queue,
                                                   std::span<const BlockAccess> accesses);
  /// Makes `queue` follow a position of another.
  void follow(Queue& queue, Use use);
  /// Calls `touch`, unless a conflicting use is unfinished. Commands on the block wait meanwhile.
  [[nodiscard]] bool try_on_host(BlockAccess access, const std::function<void()>& touch);
  /// Orders the block with all others that are shared and stand for some of the same bytes.
  void share(Block& block);

 private:
  /// Notes the accesses, or changes nothing and gives a use that the queue does not yet follow.
  [[nodiscard]] std::optional<Use> claim(Queue& queue, std::span<const BlockAccess> accesses);
  [[nodiscard]] std::unique_lock<std::mutex> claim_across_queues(
      Queue& queue, std::span<const BlockAccess> accesses);

  /// Guards the uses of live blocks.
  SpinLock uses_;
  SharedBytes shared_;
};

}  // namespace cubedock::detail
