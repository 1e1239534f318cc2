#include "memory/page_source.hpp"

#include "support/fail.hpp"
#include "support/text.hpp"

#include <cubedock/drop_queue.hpp>

#include <algorithm>
#include <utility>

namespace cubedock::detail {

PageSource::PageSource(Storage& storage, std::uint64_t limit, MemoryCounters& total,
                       Reclaim reclaim)
    : storage_(storage),
      properties_(storage.properties()),
      limit_(limit),
      total_(total),
      reclaim_(std::move(reclaim)) {}

Page PageSource::allocate(MemoryCounters& pool, std::uint64_t size) {
  if (const std::uint64_t most = properties_.max_allocation_size; most != 0 && size > most) {
    fail(ErrorCode::OutOfMemory, "the device allows at most {} ({} bytes) in one allocation",
         format_size(most), most);
  }
  RawMemory memory;
  obtain(pool, size, [&] { memory = storage_.allocate(size); });
  return {memory, size, next_page_id_++};
}

void PageSource::free(MemoryCounters& pool, const Page& page, std::uint64_t backed) noexcept {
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
