#include "memory/pools/sliced_pool.hpp"

#include "support/arithmetic.hpp"

#include <algorithm>
#include <utility>

namespace cubedock::detail {
namespace {

AcceptedSizes accepted_sizes(const SlicedPoolConfig& config) {
  AcceptedSizes sizes{.max = config.max_slice_size.value_or(config.page_size)};
  if (!config.max_pool_size) {
    // A request that nearly fills a page wastes less here than in a pool of larger pages.
    sizes.near_page = config.page_size - divide_up(config.page_size, 5);
    sizes.page = config.page_size;
  }
  return sizes;
}

}  // namespace

SlicedPool::SlicedPool(PoolContext pool_context, std::string pool_name,
                       const SlicedPoolConfig& config)
    : Pool(pool_context, std::move(pool_name), accepted_sizes(config)),
      page_size_(
          align_up(std::min(config.page_size, max_size), context.source.properties().alignment)),
      // The cap is in whole pages, which alignment may have made larger.
      max_pool_size_(config.max_pool_size
                         ? saturating_multiply(*config.max_pool_size / config.page_size, page_size_)
                         : unlimited) {}

Block* SlicedPool::reserve(std::uint64_t size, StreamId stream_id) {
  if (Block* block = heap_.take(size, stream_id)) return block;
  if (page_size_ > max_pool_size_ - counters.bytes_reserved) return nullptr;
  return &heap_.take_from_new(add_page(page_size_), size, stream_id);
}

void SlicedPool::trim(std::uint64_t wanted, Uses& pending) {
  std::uint64_t released = 0;
  for (Block* block : heap_.idle_blocks(pending)) {
    if (released >= wanted || !block->is_whole_page()) continue;
    const Page& page = *block->page;
    heap_.remove(*block);
    released += free_page(page);
  }
}

std::uint64_t SlicedPool::largest_free_block() const {
  return heap_.most_usable(context.source.properties().alignment,
                           [](const Block& block) { return block.size; });
}

}  // namespace cubedock::detail
