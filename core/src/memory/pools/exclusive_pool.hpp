#pragma once

#include "memory/pools/pool.hpp"

#include <cubedock/config.hpp>

#include <deque>
#include <vector>

namespace cubedock::detail {

/// A bucket of equal pages, each of which holds one allocation.
///
/// A page that stays idle for the period goes back to the driver. Where the pool then needs it
/// again, the program's cycle is longer than the period, and the period grows to cover it.
class ExclusivePool final : public Pool {
 public:
  ExclusivePool(PoolContext context, std::string name, const ExclusivePoolConfig& config);

  [[nodiscard]] Block* reserve(std::uint64_t size, StreamId stream_id) override;
  void release(Block& block) noexcept override;
  void trim(std::uint64_t wanted, Uses& pending) override;
  std::uint64_t expire() override;
  [[nodiscard]] std::uint64_t largest_free_block() const override;

 private:
  struct FreePage {
    Block* block;
    std::uint64_t idle_since;
  };

  [[nodiscard]] Block& grow(StreamId stream_id);
  std::uint64_t discard_oldest(std::deque<FreePage>& pages);

  std::uint64_t page_size_;
  std::uint64_t period_;
  std::uint64_t longest_period_;
  std::vector<std::uint64_t> expired_;  ///< When each page that went back had become idle.
  BlockSlab slab_;
  std::vector<std::deque<FreePage>> by_stream_;  ///< In each, the longest idle first.
};

}  // namespace cubedock::detail
