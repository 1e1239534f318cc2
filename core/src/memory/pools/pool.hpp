#pragma once

#include "memory/block.hpp"
#include "memory/storage/page_source.hpp"

#include <cubedock/buffer.hpp>
#include <cubedock/drop_queue.hpp>

#include <cstdint>
#include <map>
#include <string>
#include <utility>

namespace cubedock::detail {

/// What the pools of one manager share.
struct PoolContext {
  MemoryManager& manager;
  PageSource& source;
  const std::uint64_t& clock;  ///< Counts the manager's allocations.
};

/// The sizes that a pool takes: up to `max`, and those above `near_page` up to `page`.
struct AcceptedSizes {
  std::uint64_t max = unlimited;
  std::uint64_t near_page = 0;
  std::uint64_t page = 0;

  /// Whether it takes any size from `low` to `high`.
  [[nodiscard]] bool overlaps(std::uint64_t low, std::uint64_t high) const {
    return low <= max || (high > near_page && low <= page);
  }
};

/// One strategy for turning pages into blocks. Its manager makes one call at a time.
class Pool {
 public:
  Pool(PoolContext pool_context, std::string pool_name, AcceptedSizes accepted_sizes = {})
      : context(pool_context), name(std::move(pool_name)), sizes(accepted_sizes) {}
  Pool(const Pool&) = delete;
  Pool& operator=(const Pool&) = delete;
  virtual ~Pool() {
    for (const auto& [id, page] : pages_) context.source.free(counters, page, page.size);
  }

  /// `size` is aligned and not zero. Null where the pool is at its cap; a refusal of the limit or
  /// the driver is thrown.
  [[nodiscard]] virtual Block* reserve(std::uint64_t size, StreamId stream_id) = 0;
  virtual void release(Block& block) noexcept = 0;

  /// Returns idle memory to the driver until `wanted` bytes have gone. What still holds other free
  /// memory back is added to `pending`.
  virtual void trim(std::uint64_t wanted, Uses& pending) = 0;
  /// Returns pages that have been idle for too long, and gives the time for the next call.
  virtual std::uint64_t expire() { return unlimited; }
  [[nodiscard]] virtual std::uint64_t largest_free_block() const = 0;

  const PoolContext context;
  const std::string name;
  const AcceptedSizes sizes;
  MemoryCounters counters;

 protected:
  [[nodiscard]] Page& add_page(std::uint64_t size) {
    const Page page = context.source.allocate(counters, size);
    return pages_[page.id] = page;
  }

  /// Gives its size.
  std::uint64_t free_page(const Page page) {
    context.source.free(counters, page, page.size);
    pages_.erase(page.id);
    return page.size;
  }

 private:
  std::map<std::uint64_t, Page> pages_;
};

}  // namespace cubedock::detail
