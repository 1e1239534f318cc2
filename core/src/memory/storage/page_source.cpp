#include "memory/storage/page_source.hpp"

#include "support/arithmetic.hpp"
#include "support/fail.hpp"
#include "support/text.hpp"

#include <cubedock/drop_queue.hpp>

#include <algorithm>
#include <bit>
#include <utility>

namespace cubedock::detail {
namespace {

/// Free pages are kept while the pools stay within this many times the most that was ever live, or
/// the bytes below. At 2.5, the traces of real models lose pages that they come back for.
constexpr std::uint64_t kept_per_live_byte = 3;
constexpr std::uint64_t least_kept_bytes = 64 * mib;

/// Four classes for each power of two.
std::size_t class_of(std::uint64_t size) {
  const auto shift = static_cast<std::size_t>(std::bit_width(size >> 3U));
  return 4 * shift + (size >> shift);
}

}  // namespace

PageSource::PageSource(Storage& storage, std::uint64_t limit, MemoryCounters& total,
                       Reclaim reclaim)
    : storage_(storage),
      properties_(storage.properties()),
      limit_(limit),
      total_(total),
      reclaim_(std::move(reclaim)) {}

Page PageSource::allocate(MemoryCounters& pool, std::uint64_t size) {
  if (const std::uint64_t most = properties_.max_allocation_size; most != 0 && size > most) {
    fail(ErrorCode::OutOfMemory,
         "the driver allows at most {} bytes in one buffer, however much memory is free", most);
  }
  shed_before_adding(size);
  RawMemory memory;
  obtain(pool, size, [&] { memory = storage_.allocate(size); });
  return {memory, size, next_page_id_++};
}

void PageSource::free(MemoryCounters& pool, const Page& page, std::uint64_t backed) noexcept {
  std::uint64_t& largest = largest_freed_[class_of(page.size)];
  largest = std::max(largest, page.size);
  storage_.free(page.memory);
  count_release(pool, backed);
}

Page PageSource::reserve(MemoryCounters& pool, std::uint64_t size) {
  RawMemory range;
  obtain(pool, 0, [&] { range = storage_.reserve(size); });
  return {range, size, next_page_id_++};
}

void PageSource::commit(MemoryCounters& pool, const Page& range, std::uint64_t offset,
                        std::uint64_t size) {
  obtain(pool, size, [&] { storage_.commit(range.memory, offset, size); });
}

void PageSource::decommit(MemoryCounters& pool, const Page& range, std::uint64_t offset,
                          std::uint64_t size) {
  storage_.decommit(range.memory, offset, size);
  count_release(pool, size);
}

void PageSource::make_room(std::uint64_t size) {
  if (size > room() && size <= limit_) reclaim_(size - room());
  if (size > room()) fail(ErrorCode::OutOfMemory, "that would pass the limit");
}

void PageSource::finish_shedding() {
  if (!std::exchange(left_busy_pages_, false) || total_.bytes_reserved <= most_kept()) return;
  reclaim_(unlimited);
  left_by_shedding_ = total_.bytes_reserved;
}

void PageSource::start_afresh() {
  left_busy_pages_ = false;
  left_by_shedding_ = 0;
  largest_freed_ = {};
}

std::uint64_t PageSource::most_kept() const {
  return std::max(least_kept_bytes,
                  saturating_multiply(kept_per_live_byte, total_.peak_bytes_in_use));
}

void PageSource::shed_before_adding(std::uint64_t size) {
  // A program that comes back for a page is in a cycle, which must settle.
  if (size <= largest_freed_[class_of(size)]) return;
  // Pages that cannot go are not searched again for each one that is added.
  const std::uint64_t kept = std::max(most_kept(), left_by_shedding_ + left_by_shedding_ / 8);
  if (saturating_add(total_.bytes_reserved, size) <= kept) return;
  left_busy_pages_ = reclaim_(unlimited);
  left_by_shedding_ = total_.bytes_reserved;
}

void PageSource::obtain(MemoryCounters& pool, std::uint64_t size,
                        const std::function<void()>& ask_driver) {
  make_room(size);
  try {
    count_call(pool);
    ask_driver();
  } catch (const Error& refusal) {
    if (refusal.code() != ErrorCode::OutOfMemory) throw;
    const std::uint64_t before = total_.bytes_reserved;
    reclaim_(unlimited);
    if (total_.bytes_reserved == before) throw;
    count_call(pool);
    ask_driver();
  }
  for (MemoryCounters* counters : {&pool, &total_}) {
    counters->bytes_reserved += size;
    counters->peak_bytes_reserved =
        std::max(counters->peak_bytes_reserved, counters->bytes_reserved);
  }
}

void PageSource::count_call(MemoryCounters& pool) {
  ++pool.driver_calls;
  ++total_.driver_calls;
}

void PageSource::count_release(MemoryCounters& pool, std::uint64_t size) {
  count_call(pool);
  pool.bytes_reserved -= size;
  total_.bytes_reserved -= size;
}

}  // namespace cubedock::detail
