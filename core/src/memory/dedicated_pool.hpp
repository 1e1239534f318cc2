#pragma once

#include "memory/pool.hpp"

#include <map>

namespace cubedock::detail {

/// Gives a request a page of exactly its size. It serves what is too large for the other pools,
/// and what they have no room for. A free page is kept for requests that nearly fill it.
class DedicatedPool final : public Pool {
 public:
  using Pool::Pool;

  [[nodiscard]] Block* reserve(std::uint64_t size, Lane lane) override;
  void release(Block& block) noexcept override { free_.emplace(block.size, &block); }
  void trim(std::uint64_t wanted, Uses& pending) override;
  [[nodiscard]] std::uint64_t largest_free_block() const override {
    return free_.empty() ? 0 : free_.rbegin()->first;
  }

 private:
  using FreePages = std::multimap<std::uint64_t, Block*>;

  [[nodiscard]] Block* reuse(std::uint64_t size, Lane lane);
  /// Discards the idle pages from `page` on that are smaller than `below`.
  void discard(FreePages::iterator page, std::uint64_t below, std::uint64_t wanted, Uses& pending);

  BlockSlab slab_;
  FreePages free_;
};

}  // namespace cubedock::detail
