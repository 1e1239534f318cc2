#pragma once

#include "memory/block.hpp"
#include "memory/free_index.hpp"

#include <memory>
#include <vector>

namespace cubedock::detail {

/// Slices pages into blocks, and merges free neighbours.
///
/// Each stream has its own index of free blocks, so that a stream's next allocation does not wait
/// for the unfinished work of another. A block moves between them once its uses have finished.
class BlockHeap {
 public:
  /// Null where nothing fits.
  [[nodiscard]] Block* take(std::uint64_t size, Lane lane);
  /// Adds a page after `take` has found nothing, and takes its first bytes.
  [[nodiscard]] Block& take_from_new(Page& page, std::uint64_t size, Lane lane);
  void give_back(Block& block) noexcept;

  /// The free blocks that no stream still uses, fully merged, largest first. The uses of the other
  /// free blocks are added to `pending`.
  [[nodiscard]] std::vector<Block*> idle_blocks(Uses& pending);
  /// Forgets a free block that is a whole page.
  void remove(Block& block);

  [[nodiscard]] std::vector<Block*> free_blocks() const;

 private:
  void add_lanes_up_to(Lane lane);
  [[nodiscard]] Block* adopt(std::uint64_t size, Lane lane, bool even_untouched);
  Block& carve(Block& free, std::uint64_t size);
  void absorb(Block& free, Block& neighbour);
  void move_to_lane(Block& free, Lane lane);
  void link(Block& block);
  void unlink(Block& block);

  BlockSlab slab_;
  std::vector<std::unique_ptr<FreeIndex>> lanes_;
};

}  // namespace cubedock::detail
