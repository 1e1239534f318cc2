#pragma once

#include "memory/pool.hpp"

#include <map>
#include <vector>

namespace cubedock::detail {

/// Gives a request a page of exactly its size. It serves what is too large for the other pools,
/// and what they have no room for. A free page is kept for requests that nearly fill it.
class DedicatedPool final : public Pool {
 public:
  using Pool::Pool;

  [[nodiscard]] Block* reserve(std::uint64_t size, Lane lane) override;
  /// A free page only, or null.
  [[nodiscard]] Block* reuse(std::uint64_t size, Lane lane);
  void release(Block& block) noexcept override;
  void trim(std::uint64_t wanted, Uses& pending) override;
  [[nodiscard]] std::uint64_t largest_free_block() const override;

 private:
  using FreePages = std::multimap<std::uint64_t, Block*>;

  /// Discards idle pages of at least `least` bytes and under `below`.
  void discard(std::uint64_t least, std::uint64_t below, std::uint64_t wanted, Uses& pending);

  BlockSlab slab_;
  std::vector<FreePages> lanes_;
};

}  // namespace cubedock::detail
