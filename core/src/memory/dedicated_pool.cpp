#include "memory/dedicated_pool.hpp"

namespace cubedock::detail {
namespace {

/// A page serves a request that is smaller by up to this part of the request.
constexpr std::uint64_t slack_divisor = 4;
constexpr int max_looks = 4;

}  // namespace

Block* DedicatedPool::reserve(std::uint64_t size, Lane lane) {
  if (Block* block = reuse(size, lane)) return block;
  // The new page takes over from slightly smaller ones, which a growing request would pile up.
  Uses pending;
  discard(free_.lower_bound(size - size / (slack_divisor + 1)), size, unlimited, pending);
  return &slab_.create(add_page(size), 0, size, lane);
}

Block* DedicatedPool::reuse(std::uint64_t size, Lane lane) {
  auto page = free_.lower_bound(size);
  for (int look = 0; look < max_looks && page != free_.end(); ++look, ++page) {
    if (page->first > size + size / slack_divisor) break;
    if (page->second->ready_for(lane)) return free_.extract(page).mapped();
  }
  return nullptr;
}

void DedicatedPool::trim(std::uint64_t wanted, Uses& pending) {
  discard(free_.begin(), unlimited, wanted, pending);
}

void DedicatedPool::discard(FreePages::iterator page, std::uint64_t below, std::uint64_t wanted,
                            Uses& pending) {
  for (std::uint64_t released = 0; page != free_.end() && page->first < below;) {
    Block& block = *page->second;
    if (released < wanted && block.writes.poll()) {
      page = free_.erase(page);
      slab_.recycle(block);
      released += free_page(*block.page);
    } else {
      pending.add(block.writes);
      ++page;
    }
  }
}

}  // namespace cubedock::detail
