#include "memory/pools/exclusive_pool.hpp"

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
      page_size_(align_up(std::min(config.max_alloc_size, max_size),
                          context.source.properties().alignment)),
      period_(config.dealloc_period.value_or(unlimited)),
      longest_period_(saturating_multiply(period_, max_period_growth)) {}

Block* ExclusivePool::reserve(std::uint64_t /*size*/, StreamId stream_id) {
  if (stream_id < by_stream_.size() && !by_stream_[stream_id].empty()) {
    Block* block = by_stream_[stream_id].back().block;
    by_stream_[stream_id].pop_back();
    return block;
  }
  // A stream finishes with its oldest page first.
  for (auto& pages : by_stream_) {
    if (pages.empty() || !pages.front().block->writes.poll()) continue;
    Block* block = pages.front().block;
    pages.pop_front();
    block->writes.clear();
    return block;
  }
  return &grow(stream_id);
}

void ExclusivePool::release(Block& block) noexcept {
  if (block.stream_id >= by_stream_.size()) by_stream_.resize(block.stream_id + 1);
  by_stream_[block.stream_id].push_back({&block, context.clock});
}

void ExclusivePool::trim(std::uint64_t wanted, Uses& pending) {
  std::uint64_t released = 0;
  for (auto& pages : by_stream_) {
    // Each page comes to the front once, and those that stay keep their order.
    for (std::size_t left = pages.size(); left > 0; --left) {
      if (released < wanted && pages.front().block->writes.poll()) {
        released += discard_oldest(pages);
        continue;
      }
      pending.add(pages.front().block->writes);
      pages.push_back(pages.front());
      pages.pop_front();
    }
  }
}

std::uint64_t ExclusivePool::expire() {
  std::uint64_t next = saturating_add(context.clock, period_);
  for (auto& pages : by_stream_) {
    while (!pages.empty()) {
      const auto [block, idle_since] = pages.front();
      const std::uint64_t due = saturating_add(idle_since, period_);
      if (due > context.clock || !block->writes.poll()) {
        next = std::min(next, due > context.clock ? due : context.clock + retry_period);
        break;
      }
      expired_.push_back(idle_since);
      discard_oldest(pages);
    }
  }
  return next;
}

std::uint64_t ExclusivePool::largest_free_block() const {
  return std::ranges::all_of(by_stream_, [](const auto& pages) { return pages.empty(); })
             ? 0
             : page_size_;
}

Block& ExclusivePool::grow(StreamId stream_id) {
  if (!expired_.empty()) {
    const std::uint64_t gap = context.clock - expired_.back();
    expired_.pop_back();
    if (gap < longest_period_) period_ = std::clamp(4 * gap, period_, longest_period_);
  }
  return slab_.create(add_page(page_size_), 0, page_size_, stream_id);
}

std::uint64_t ExclusivePool::discard_oldest(std::deque<FreePage>& pages) {
  Block& block = *pages.front().block;
  pages.pop_front();
  slab_.recycle(block);
  return free_page(*block.page);
}

}  // namespace cubedock::detail
