#pragma once

#include "memory/block.hpp"
#include "memory/storage/storage.hpp"

#include <cubedock/buffer.hpp>

#include <array>
#include <functional>

namespace cubedock::detail {

/// The one way from pools to storage. It enforces the limit and counts reserved bytes and driver
/// calls, in total and for the pool. Before it refuses, it has idle memory released. It does the
/// same before it adds a page to pools that hold far more than was ever live.
class PageSource {
 public:
  /// Releases at least that many idle bytes, if it can. True where some free memory is still busy.
  using Reclaim = std::function<bool(std::uint64_t)>;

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
  /// For after a wait: releases the pages that were too many, but busy, as the pools grew.
  void finish_shedding();
  /// Forgets the pages that have gone back, for after a trim.
  void start_afresh();

 private:
  [[nodiscard]] std::uint64_t most_kept() const;
  void shed_before_adding(std::uint64_t size);
  void obtain(MemoryCounters& pool, std::uint64_t size, const std::function<void()>& ask_driver);
  void count_call(MemoryCounters& pool);
  void count_release(MemoryCounters& pool, std::uint64_t size);

  Storage& storage_;
  StorageProperties properties_;
  std::uint64_t limit_;
  MemoryCounters& total_;
  Reclaim reclaim_;
  std::uint64_t next_page_id_ = 0;

  bool left_busy_pages_ = false;
  std::uint64_t left_by_shedding_ = 0;
  std::array<std::uint64_t, 256> largest_freed_{};  ///< For each class of page sizes.
};

}  // namespace cubedock::detail
