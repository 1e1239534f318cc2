#pragma once

#include "memory/block.hpp"
#include "support/spin_lock.hpp"

#include <cstdint>
#include <map>
#include <utility>

namespace cubedock::detail {

/// The uses of memory that several blocks may stand for: what other code has lent to a device, and
/// what it has been given and may lend back. They are kept by address, and outlast the blocks.
class SharedBytes {
 public:
  /// From now on the block's uses are to be noted here too. No other thread may touch them.
  void add(Block& block);
  /// For a pool's block that is released. It takes over all the uses of its bytes.
  void remove(Block& block);

  /// The writes to the block's bytes, and for one who `writes` also the reads.
  [[nodiscard]] Uses conflicts(const Block& block, bool writes);
  void note(const Block& block, Use use, bool writes);

 private:
  /// An object of the device's API and an offset in it, or zero and an address.
  using Place = std::pair<std::uint64_t, std::uint64_t>;

  struct Stretch {
    Uses writes;
    Uses reads;
  };

  /// Each reaches up to the next.
  using Stretches = std::map<Place, Stretch>;

  [[nodiscard]] std::pair<Stretches::iterator, Stretches::iterator> stretches_of(
      const Block& block);
  [[nodiscard]] Stretches::iterator split_at(Place place);
  void sweep();

  SpinLock lock_;
  Stretches stretches_;
  std::size_t sweep_at_ = 0;
};

}  // namespace cubedock::detail
