#pragma once

#include "execution/streams/device_stream.hpp"
#include "memory/block.hpp"
#include "memory/shared_bytes.hpp"
#include "support/spin_lock.hpp"

#include <atomic>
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
  /// Makes `stream` follow every conflicting use, and notes the new ones at its next position.
  /// Gives the lock on the stream.
  [[nodiscard]] std::unique_lock<std::mutex> begin(DeviceStream& stream,
                                                   std::span<const BlockAccess> accesses);
  /// Makes `stream` follow a position of another.
  void follow(DeviceStream& stream, Use use);
  /// Calls `touch`, unless a conflicting use is unfinished. Commands on the block wait meanwhile.
  [[nodiscard]] bool try_on_host(BlockAccess access, const std::function<void()>& touch);
  /// Orders the block with all others that are shared and stand for some of the same bytes.
  void share(Block& block);
  /// Whether other code has ever been given some of the device's memory, or lent it some.
  [[nodiscard]] bool has_shared_blocks() const { return has_shared_blocks_; }

 private:
  /// Notes the accesses, or changes nothing and gives a use that the stream does not yet follow.
  [[nodiscard]] std::optional<Use> claim(DeviceStream& stream,
                                         std::span<const BlockAccess> accesses);
  [[nodiscard]] std::unique_lock<std::mutex> claim_across_streams(
      DeviceStream& stream, std::span<const BlockAccess> accesses);

  /// Guards the uses of live blocks.
  SpinLock uses_;
  SharedBytes shared_;
  std::atomic<bool> has_shared_blocks_{false};
};

}  // namespace cubedock::detail
