#pragma once

#include "memory/block.hpp"
#include "support/arithmetic.hpp"

#include <array>
#include <bit>
#include <cstdint>
#include <utility>

namespace cubedock::detail {

/// Holds a few small blocks unmerged, for the next request of exactly their size. Most small
/// buffers are temporaries that come back at once, and this spares them a merge and a split.
class SmallBlockCache {
 public:
  static constexpr std::uint64_t max_block_size = 256 * kib;

  [[nodiscard]] Block* take(std::uint64_t size, StreamId stream_id) {
    if (size > max_block_size) return nullptr;
    Block*& top = stacks_[slot_of(size)];
    Block* block = top;
    if (block == nullptr || block->size != size || block->stream_id != stream_id) return nullptr;
    top = block->next_free;
    held_ -= size;
    return block;
  }

  /// False where the block is too large or the cache is full.
  [[nodiscard]] bool put(Block& block) {
    if (block.size > max_block_size || held_ + block.size > capacity) return false;
    const unsigned slot = slot_of(block.size);
    Block*& top = stacks_[slot];
    if (top != nullptr && (top->size != block.size || top->stream_id != block.stream_id))
      return false;
    block.next_free = top;
    top = &block;
    used_slots_ |= std::uint64_t{1} << slot;
    held_ += block.size;
    return true;
  }

  template <class Receive>
  void clear(const Receive& receive) {
    for (; used_slots_ != 0; used_slots_ &= used_slots_ - 1) {
      Block*& top = stacks_[std::countr_zero(used_slots_)];
      while (top != nullptr) receive(*std::exchange(top, top->next_free));
    }
    held_ = 0;
  }

 private:
  static constexpr std::uint64_t capacity = 4 * mib;

  static unsigned slot_of(std::uint64_t size) { return (size * 0x9e3779b97f4a7c15) >> 58; }

  std::array<Block*, 64> stacks_{};
  std::uint64_t used_slots_ = 0;
  std::uint64_t held_ = 0;
};

}  // namespace cubedock::detail
