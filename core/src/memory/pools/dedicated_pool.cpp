#include "memory/pools/dedicated_pool.hpp"

#include "support/arithmetic.hpp"

#include <algorithm>
#include <utility>

namespace cubedock::detail {
namespace {

/// A page serves a request that is smaller by up to this part of the request.
constexpr std::uint64_t slack_divisor = 4;

}  // namespace

DedicatedPool::DedicatedPool(PoolContext pool_context, std::string pool_name,
                             AcceptedSizes accepted_sizes, std::uint64_t period)
    : Pool(pool_context, std::move(pool_name), accepted_sizes), period_(period) {}

Block* DedicatedPool::reserve(std::uint64_t size, StreamId stream_id) {
  if (Block* block = reuse(size, stream_id)) return block;
  // The new page takes over from slightly smaller ones, which a growing request would pile up.
  Uses pending;
  discard(size - size / (slack_divisor + 1), size, unlimited, pending);
  return &slab_.create(add_page(size), 0, size, stream_id);
}

Block* DedicatedPool::reuse(std::uint64_t size, StreamId stream_id) {
  for (std::size_t step = 0; step < by_stream_.size(); ++step) {
    FreePages& pages = by_stream_[(stream_id + step) % by_stream_.size()];
    const auto page = pages.lower_bound(size);
    if (page == pages.end() || page->first > size + size / slack_divisor) continue;
    Block* block = page->second.block;
    if (block->stream_id != stream_id) {
      if (!block->writes.poll()) continue;
      block->writes.clear();
    }
    pages.erase(page);
    return block;
  }
  return nullptr;
}

void DedicatedPool::release(Block& block) noexcept {
  if (block.stream_id >= by_stream_.size()) by_stream_.resize(block.stream_id + 1);
  by_stream_[block.stream_id].emplace(block.size, FreePage{&block, context.clock});
}

void DedicatedPool::trim(std::uint64_t wanted, Uses& pending) {
  discard(0, unlimited, wanted, pending);
}

std::uint64_t DedicatedPool::expire() {
  if (period_ == unlimited) return unlimited;
  std::uint64_t next = saturating_add(context.clock, period_);
  std::uint64_t kept = 0;
  for (FreePages& pages : by_stream_) {
    std::erase_if(pages, [&](const auto& page) {
      const auto [block, idle_since] = page.second;
      const std::uint64_t due = saturating_add(idle_since, period_);
      if (due > context.clock || !block->writes.poll()) {
        next = std::min(next, due);
        return false;
      }
      slab_.recycle(*block);
      free_page(*block->page);
      return true;
    });
    kept += pages.size();
  }
  // So that an allocation pays for looking at no more than one page.
  return std::max(next, context.clock + kept);
}

std::uint64_t DedicatedPool::largest_free_block() const {
  std::uint64_t largest = 0;
  for (const FreePages& pages : by_stream_) {
    if (!pages.empty()) largest = std::max(largest, pages.rbegin()->first);
  }
  return largest;
}

void DedicatedPool::discard(std::uint64_t least, std::uint64_t below, std::uint64_t wanted,
                            Uses& pending) {
  std::uint64_t released = 0;
  for (FreePages& pages : by_stream_) {
    for (auto page = pages.lower_bound(least); page != pages.end() && page->first < below;) {
      Block& block = *page->second.block;
      if (released < wanted && block.writes.poll()) {
        page = pages.erase(page);
        slab_.recycle(block);
        released += free_page(*block.page);
      } else {
        pending.add(block.writes);
        ++page;
      }
    }
  }
}

}  // namespace cubedock::detail
