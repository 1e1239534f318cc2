#include "memory/pools/presets.hpp"

#include "support/arithmetic.hpp"

#include <algorithm>
#include <cmath>

namespace cubedock::detail {
namespace {

ExclusivePoolConfig bucket(std::uint64_t limit) {
  return {.max_alloc_size = limit, .dealloc_period = 5000 * (1 + (limit + gib / 2) / gib)};
}

}  // namespace

std::vector<PoolConfig> sub_slices_pools(std::uint64_t max_page_size, std::uint64_t alignment) {
  std::vector<PoolConfig> pools;
  std::uint64_t page_size = max_page_size;
  for (unsigned step = 1; page_size >= 32 * mib; ++step) {
    page_size = align_up(page_size / 4, alignment);
    pools.emplace_back(SlicedPoolConfig{page_size, page_size >> step});
  }
  std::ranges::reverse(pools);
  return pools;
}

std::vector<PoolConfig> exclusive_pages_pools(std::uint64_t max_page_size,
                                              std::uint64_t alignment) {
  constexpr int bucket_count = 24;
  constexpr std::uint64_t smallest = 32 * kib;
  const double low = std::log(static_cast<double>(smallest));
  const double high = std::log(static_cast<double>(max_page_size));

  std::vector<PoolConfig> pools;
  std::uint64_t previous = 0;
  for (int index = 0; index < bucket_count - 1; ++index) {
    const double spaced = std::exp(low + (high - low) * index / (bucket_count - 1));
    const std::uint64_t limit =
        align_up(index == 0 ? smallest : static_cast<std::uint64_t>(spaced), alignment);
    if (limit >= max_page_size) break;
    if (limit != previous) pools.emplace_back(bucket(limit));
    previous = limit;
  }
  pools.emplace_back(bucket(max_page_size));
  return pools;
}

}  // namespace cubedock::detail
