#pragma once

#include "memory/block.hpp"
#include "memory/storage.hpp"

#include <cubedock/buffer.hpp>

#include <functional>

namespace cubedock::detail {

/// The one way from pools to storage. It enforces the limit and counts reserved bytes and driver
/// calls, in total and for the pool. Before it refuses, it has idle memory released.
class PageSource {
 public:
  /// Releases at least that many idle bytes, if it can.
  using Reclaim = std::function<void(std::uint64_t)>;

  PageSource(Storage& storage, std::uint64_t limit, MemoryCounters& total, Reclaim reclaim);

  [[nodiscard]] const StorageProperties& properties() const { return properties_; }
  [[nodiscard]] std::uint64_t limit() const { return limit_; }
  [[nodiscard]] std::uint64_t room() const { return limit_ - total_.bytes_reserved; }

  [[nodiscard]] Page allocate(MemoryCounters& pool, std::uint64_t size);
  /// `backed` is the page's size, or what is committed of a range.
  void free(MemoryCounters& pool, const Page& page, std::uint64_t backed) noexcept;

  [[nodiscard]] Page reserve(MemoryCounters& pool, std::uint64_t size);
  void commit(MemoryCounters& pool, const Page& range, std::uint64_t offset, std::uint64_t size);
  void decommit(MemoryCounters& pool, const Page& range, std::uint64_t offset, std::uint64_t size);
  /// Throws unless the limit allows that many more bytes.
  void make_room(std::uint64_t size);

 private:
  void obtain(MemoryCounters& pool, std::uint64_t size, const std::function<void()>& ask_driver);
  void count_call(MemoryCounters& pool);
  void count_release(MemoryCounters& pool, std::uint64_t size);

  Storage& storage_;
  StorageProperties properties_;
  std::uint64_t limit_;
  MemoryCounters& total_;
  Reclaim reclaim_;
  std::uint64_t next_page_id_ = 0;
};

}  // namespace cubedock::detail
