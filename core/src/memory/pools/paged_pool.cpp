#include "memory/pools/paged_pool.hpp"

#include "support/arithmetic.hpp"

#include <algorithm>
#include <utility>

namespace cubedock::detail {
namespace {

constexpr std::uint64_t smallest_page = 2 * mib;
/// A new page adds at least this part to its tier, so that the driver is called seldom.
constexpr std::uint64_t growth_divisor = 8;

}  // namespace

PagedPool::PagedPool(PoolContext pool_context, std::string pool_name, std::uint64_t max_page_size)
    : Pool(pool_context, std::move(pool_name), {.max = max_page_size}) {}

Block* PagedPool::reserve(std::uint64_t size, StreamId stream_id) {
  Tier& tier = tier_of(size);
  if (Block* block = tier.heap.take(size, stream_id)) return block;
  const std::uint64_t wanted =
      align_up(std::max(size, tier.reserved / growth_divisor), smallest_page);
  Page& page = add_page(std::min({wanted, tier.max_page_size, sizes.max}));
  tier.reserved += page.size;
  return &tier.heap.take_from_new(page, size, stream_id);
}

void PagedPool::trim(std::uint64_t wanted, Uses& pending) {
  std::uint64_t released = 0;
  for (Tier& tier : tiers_) {
    for (Block* block : tier.heap.idle_blocks(pending)) {
      if (released >= wanted || !block->is_whole_page()) continue;
      const Page& page = *block->page;
      tier.heap.remove(*block);
      tier.reserved -= page.size;
      released += free_page(page);
    }
  }
}

std::uint64_t PagedPool::largest_free_block() const {
  std::uint64_t largest = 0;
  for (const Tier& tier : tiers_) {
    largest = std::max(largest, tier.heap.most_usable(context.source.properties().alignment,
                                                      [](const Block& free) { return free.size; }));
  }
  return largest;
}

}  // namespace cubedock::detail
