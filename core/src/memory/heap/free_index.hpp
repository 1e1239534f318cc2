#pragma once

#include "memory/block.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>

namespace cubedock::detail {

/// Finds a free block that fits well, in constant time. This is two-level segregated fit (TLSF):
/// each power of two has 64 bins, and bitmaps say which bins hold anything.
class FreeIndex {
 public:
  void insert(Block& block) { insert(block, bin_of(block.size)); }

  // Whether a bin is empty is a coin toss to the processor, so these two do not branch on it.
  void insert(Block& block, unsigned bin) {
    block.bin = static_cast<std::uint16_t>(bin);
    Block*& head = bins_[bin];
    (head != nullptr ? head : &block)->free_link = &block.next_free;
    block.next_free = head;
    block.free_link = &head;
    head = &block;
    filled_bins_[bin / ways] |= bit(bin % ways);
    filled_levels_ |= bit(bin / ways);
  }

  void remove(Block& block) {
    Block* next = block.next_free;
    *block.free_link = next;
    (next != nullptr ? next : &block)->free_link = block.free_link;
    std::uint64_t& filled = filled_bins_[block.bin / ways];
    filled &= ~(std::uint64_t{bins_[block.bin] == nullptr} << block.bin % ways);
    filled_levels_ &= ~(std::uint64_t{filled == 0} << block.bin / ways);
  }

  /// For a block whose size has changed.
  void update(Block& block) {
    const unsigned bin = bin_of(block.size);
    if (block.bin == bin) return;
    remove(block);
    insert(block, bin);
  }

  [[nodiscard]] Block* find(std::uint64_t size) const {
    // Programs ask for the same sizes again and again, so the request's own bin comes first,
    // although not all that is in it fits.
    const unsigned bin = bin_of(size);
    Block* candidate = bins_[bin];
    for (int look = 0; look < max_looks && candidate != nullptr; ++look) {
      if (candidate->size >= size) return candidate;
      candidate = candidate->next_free;
    }

    unsigned level = bin / ways;
    std::uint64_t filled = filled_bins_[level] & above(bin % ways);
    if (filled == 0) {
      const std::uint64_t levels = filled_levels_ & above(level);
      if (levels == 0) return nullptr;
      level = std::countr_zero(levels);
      filled = filled_bins_[level];
    }
    return bins_[level * ways + std::countr_zero(filled)];
  }

  [[nodiscard]] bool empty() const { return filled_levels_ == 0; }

  /// Smallest bins first.
  template <class Visit>
  void for_each(const Visit& visit) const {
    for (std::size_t level = 0; level < levels; ++level) {
      for (std::uint64_t filled = filled_bins_[level]; filled != 0; filled &= filled - 1) {
        Block* block = bins_[level * ways + std::countr_zero(filled)];
        for (; block != nullptr; block = block->next_free) visit(*block);
      }
    }
  }

  /// The most that `usable` gives for a block, if that is over `largest`. It must give a multiple
  /// of `alignment` up to the block's size, so the search can end where no block is large enough.
  template <class Usable>
  [[nodiscard]] std::uint64_t most_usable(std::uint64_t largest, std::uint64_t alignment,
                                          const Usable& usable) const {
    for (std::size_t bin = bins_.size(); bin-- > 0;) {
      for (const Block* block = bins_[bin]; block != nullptr; block = block->next_free) {
        if (bin < bin_of(largest + alignment)) return largest;
        largest = std::max(largest, usable(*block));
      }
    }
    return largest;
  }

 private:
  static constexpr unsigned way_bits = 6;
  static constexpr unsigned ways = 1U << way_bits;
  static constexpr unsigned levels = 64 - way_bits;
  static constexpr int max_looks = 4;

  static std::uint64_t bit(unsigned index) { return std::uint64_t{1} << index; }
  static std::uint64_t above(unsigned index) { return ~std::uint64_t{1} << index; }

  static unsigned bin_of(std::uint64_t size) {
    const auto shift = static_cast<unsigned>(std::bit_width(size | ways)) - 1 - way_bits;
    return (shift << way_bits) + static_cast<unsigned>(size >> shift);
  }

  std::uint64_t filled_levels_ = 0;
  std::array<std::uint64_t, levels> filled_bins_{};
  std::array<Block*, std::size_t{levels} * ways> bins_{};
};

}  // namespace cubedock::detail
