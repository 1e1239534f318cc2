#pragma once

#include "memory/block_heap.hpp"
#include "memory/pool.hpp"

#include <cubedock/config.hpp>

namespace cubedock::detail {

/// Slices pages into blocks of any size.
class SlicedPool final : public Pool {
 public:
  enum class Growth : std::uint8_t {
    WholePages,
    StartSmall,  ///< A page is half as large as all the earlier ones, up to the page size.
  };

  SlicedPool(PoolContext context, std::string name, const SlicedPoolConfig& config, Growth growth);

  [[nodiscard]] Block* reserve(std::uint64_t size, Lane lane) override;
  void release(Block& block) noexcept override { heap_.give_back(block); }
  void trim(std::uint64_t wanted, Uses& pending) override;
  [[nodiscard]] std::uint64_t largest_free_block() const override;

 private:
  [[nodiscard]] std::uint64_t next_page_size(std::uint64_t request) const;

  std::uint64_t page_size_;
  std::uint64_t max_pool_size_;
  Growth growth_;
  BlockHeap heap_;
};

}  // namespace cubedock::detail
