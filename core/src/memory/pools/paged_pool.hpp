#pragma once

#include "memory/heap/block_heap.hpp"
#include "memory/pools/pool.hpp"

#include <array>

namespace cubedock::detail {

/// `elastic` where there is no virtual memory. One live block keeps its whole page from the driver,
/// so small, middling and large blocks have pages of their own, which start small.
class PagedPool final : public Pool {
 public:
  /// It takes requests up to `max_page_size`.
  PagedPool(PoolContext context, std::string name, std::uint64_t max_page_size);

  [[nodiscard]] Block* reserve(std::uint64_t size, StreamId stream_id) override;
  void release(Block& block) noexcept override { tier_of(block.size).heap.give_back(block); }
  void trim(std::uint64_t wanted, Uses& pending) override;
  [[nodiscard]] std::uint64_t largest_free_block() const override;

 private:
  struct Tier {
    std::uint64_t max_block_size;
    std::uint64_t max_page_size;
    std::uint64_t reserved = 0;
    BlockHeap heap{};
  };

  [[nodiscard]] Tier& tier_of(std::uint64_t size) {
    return *std::ranges::find_if(tiers_, [&](Tier& tier) { return size <= tier.max_block_size; });
  }

  std::array<Tier, 3> tiers_{{{256 * kib, 8 * mib}, {8 * mib, 64 * mib}, {unlimited, unlimited}}};
};

}  // namespace cubedock::detail
