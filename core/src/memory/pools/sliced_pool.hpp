#pragma once

#include "memory/heap/block_heap.hpp"
#include "memory/pools/pool.hpp"

#include <cubedock/config.hpp>

namespace cubedock::detail {

/// Slices pages of one size into blocks of any size.
class SlicedPool final : public Pool {
 public:
  SlicedPool(PoolContext context, std::string name, const SlicedPoolConfig& config);

  [[nodiscard]] Block* reserve(std::uint64_t size, StreamId stream_id) override;
  void release(Block& block) noexcept override { heap_.give_back(block); }
  void trim(std::uint64_t wanted, Uses& pending) override;
  [[nodiscard]] std::uint64_t largest_free_block() const override;

 private:
  std::uint64_t page_size_;
  std::uint64_t max_pool_size_;
  BlockHeap heap_;
};

}  // namespace cubedock::detail
