#include "memory/exclusive_pool.hpp"

#include "support/arithmetic.hpp"

#include <utility>

namespace cubedock::detail {

ExclusivePool::ExclusivePool(PoolContext pool_context, std::string pool_name,
                             const ExclusivePoolConfig& config)
    : Pool(pool_context, std::move(pool_name), {.max = config.max_alloc_size}),
      page_size_(align_up(config.max_alloc_size, context.source.properties().alignment)),
      dealloc_period_(config.dealloc_period.value_or(unlimited)) {}

Block* ExclusivePool::reserve(std::uint64_t /*size*/, Lane lane) {
  // The newest page is likely this stream's own, and the oldest is the likeliest to be finished.
  Block* block = nullptr;
  if (!free_.empty() && free_.back().block->ready_for(lane)) {
    block = free_.back().block;
    free_.pop_back();
  } else if (!free_.empty() && free_.front().block->ready_for(lane)) {
    block = free_.front().block;
    free_.pop_front();
  } else {
    block = &slab_.create(add_page(page_size_), 0, page_size_, lane);
  }
  return block;
}

void ExclusivePool::release(Block& block) noexcept {
  free_.push_back({&block, saturating_add(context.clock, dealloc_period_)});
}

void ExclusivePool::trim(std::uint64_t wanted, Uses& pending) {
  std::uint64_t released = 0;
  std::erase_if(free_, [&](const FreePage& page) {
    if (released < wanted && page.block->writes.poll()) {
      released += discard(*page.block);
      return true;
    }
    pending.add(page.block->writes);
    return false;
  });
}

std::uint64_t ExclusivePool::expire() {
  for (; !free_.empty() && free_.front().expiry <= context.clock; free_.pop_front()) {
    constexpr std::uint64_t retry_period = 256;
    if (!free_.front().block->writes.poll()) return context.clock + retry_period;
    discard(*free_.front().block);
  }
  return free_.empty() ? saturating_add(context.clock, dealloc_period_) : free_.front().expiry;
}

std::uint64_t ExclusivePool::discard(Block& block) {
  slab_.recycle(block);
  return free_page(*block.page);
}

}  // namespace cubedock::detail
