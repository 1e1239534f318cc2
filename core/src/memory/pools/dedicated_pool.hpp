#pragma once

#include "memory/pools/pool.hpp"

#include <map>
#include <vector>

namespace cubedock::detail {

/// Gives a request a page of exactly its size. It serves sizes too far apart to share a bucket,
/// and what other pools have no room for. A free page is kept for requests that nearly fill it.
class DedicatedPool final : public Pool {
 public:
  /// A page that stays idle for `period` allocations goes back to the driver.
  DedicatedPool(PoolContext context, std::string name, AcceptedSizes sizes = {},
                std::uint64_t period = unlimited);

  [[nodiscard]] Block* reserve(std::uint64_t size, StreamId stream_id) override;
  /// A free page only, or null.
  [[nodiscard]] Block* reuse(std::uint64_t size, StreamId stream_id);
  void release(Block& block) noexcept override;
  void trim(std::uint64_t wanted, Uses& pending) override;
  std::uint64_t expire() override;
  [[nodiscard]] std::uint64_t largest_free_block() const override;

 private:
  struct FreePage {
    Block* block;
    std::uint64_t idle_since;
  };

  using FreePages = std::multimap<std::uint64_t, FreePage>;  ///< By size.

  /// Discards idle pages of at least `least` bytes and under `below`.
  void discard(std::uint64_t least, std::uint64_t below, std::uint64_t wanted, Uses& pending);

  std::uint64_t period_;
  BlockSlab slab_;
  std::vector<FreePages> by_stream_;
};

}  // namespace cubedock::detail
