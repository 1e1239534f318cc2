#include "memory/exclusive_pool.hpp"

#include "support/arithmetic.hpp"

#include <algorithm>
#include <utility>

namespace cubedock::detail {
namespace {

constexpr std::uint64_t max_period_growth = 32;
constexpr std::uint64_t retry_period = 256;

}  // namespace

ExclusivePool::ExclusivePool(PoolContext pool_context, std::string pool_name,
                             const ExclusivePoolConfig& config)
    : Pool(pool_context, std::move(pool_name), {.max = config.max_alloc_size}),
      page_size_(align_up(config.max_alloc_size, context.source.properties().alignment)),
      period_(config.dealloc_period.value_or(unlimited)),
      longest_period_(saturating_multiply(period_, max_period_growth)) {}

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
    block = &grow(lane);
  }
  return block;
}

void ExclusivePool::release(Block& block) noexcept { free_.push_back({&block, context.clock}); }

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
  for (; !free_.empty(); free_.pop_front()) {
    const auto [block, idle_since] = free_.front();
    if (context.clock - idle_since < period_) return saturating_add(idle_since, period_);
    if (!block->writes.poll()) return context.clock + retry_period;
    discard(*block);
    expired_.push_back(idle_since);
  }
  return saturating_add(context.clock, period_);
}

Block& ExclusivePool::grow(Lane lane) {
  if (!expired_.empty()) {
    const std::uint64_t gap = context.clock - expired_.back();
    expired_.pop_back();
    if (gap < longest_period_) period_ = std::clamp(4 * gap, period_, longest_period_);
  }
  return slab_.create(add_page(page_size_), 0, page_size_, lane);
}

std::uint64_t ExclusivePool::discard(Block& block) {
  slab_.recycle(block);
  return free_page(*block.page);
}

}  // namespace cubedock::detail
