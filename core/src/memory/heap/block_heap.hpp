#pragma once

#include "memory/block.hpp"
#include "memory/heap/free_index.hpp"
#include "memory/heap/small_block_cache.hpp"

#include <memory>
#include <vector>

namespace cubedock::detail {

/// Slices pages into blocks, and merges free neighbours.
///
/// Each stream has its own index of free blocks, so that a stream's next allocation does not wait
/// for the unfinished work of another. Only a stream that would otherwise touch new memory takes
/// from another, and only what it needs, so none comes to hold more than it has had use for.
class BlockHeap {
 public:
  /// Null where nothing fits.
  [[nodiscard]] Block* take(std::uint64_t size, StreamId stream_id) {
    Block* block = cache_.take(size, stream_id);
    if (block == nullptr) block = take_from_index(size, stream_id);
    if (block != nullptr) ++live_;
    return block;
  }
  /// Takes the bytes at `offset` of one of the `idle_blocks`.
  [[nodiscard]] Block& take_at(Block& idle, std::uint64_t offset, std::uint64_t size,
                               StreamId stream_id);
  /// Adds a page after `take` has found nothing, and takes its first bytes.
  [[nodiscard]] Block& take_from_new(Page& page, std::uint64_t size, StreamId stream_id);
  void give_back(Block& block) noexcept {
    if (!cache_.put(block)) merge_into_index(block);
    // An empty heap starts over, so that a program that repeats itself gets the same places.
    if (--live_ == 0) empty_cache();
  }

  /// The free blocks that no stream still uses, fully merged, largest first. The uses of the other
  /// free blocks are added to `pending`.
  [[nodiscard]] std::vector<Block*> idle_blocks(Uses& pending);
  /// Forgets a free block that is a whole page.
  void remove(Block& block);

  /// The most that `usable` gives for any free block; see `FreeIndex::most_usable`.
  template <class Usable>
  [[nodiscard]] std::uint64_t most_usable(std::uint64_t alignment, const Usable& usable) const {
    std::uint64_t largest = 0;
    for (const auto& index : by_stream_) largest = index->most_usable(largest, alignment, usable);
    return largest;
  }

 private:
  /// Free memory from `offset` of `first` on, which may go on through the blocks after it.
  struct Offer {
    Block* first = nullptr;
    std::uint64_t offset = 0;
    std::uint64_t untouched = 0;  ///< The bytes past the page's frontier that a request would take.
    std::uint64_t size = 0;

    [[nodiscard]] bool beats(const Offer& other) const;
  };

  [[nodiscard]] std::vector<Block*> free_blocks() const;
  [[nodiscard]] Block* take_from_index(std::uint64_t size, StreamId stream_id);
  void merge_into_index(Block& block) noexcept;
  void empty_cache() noexcept;
  void add_streams_up_to(StreamId stream_id);
  [[nodiscard]] Block* adopt(std::uint64_t size, StreamId stream_id);
  [[nodiscard]] static Offer offer_of(Block& first, std::uint64_t size, StreamId stream_id);
  [[nodiscard]] Offer survey(std::uint64_t size, StreamId stream_id);
  [[nodiscard]] Block& accept(const Offer& offer, std::uint64_t size, StreamId stream_id);
  Block& carve(Block& free, std::uint64_t size);
  void absorb(Block& free, Block& neighbour);
  void link(Block& block);
  void unlink(Block& block);

  std::uint64_t live_ = 0;
  std::uint64_t misses_until_survey_ = 0;
  SmallBlockCache cache_;
  BlockSlab slab_;
  std::vector<std::unique_ptr<FreeIndex>> by_stream_;
};

}  // namespace cubedock::detail
