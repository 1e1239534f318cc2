#pragma once

#include "loader/driver.hpp"
#include "memory/memory_manager.hpp"
#include "memory/storage/driver_storage.hpp"

namespace cubedock::detail {

class StreamPool;

/// The pinned host memory that a device's uploads and downloads pass through.
class StagingMemory {
 public:
  explicit StagingMemory(const Driver& driver);

  /// Memory that no stream uses. Where there is no more, it first waits for the uploads of
  /// `streams`.
  [[nodiscard]] Buffer allocate(std::uint64_t size, StreamPool& streams);
  void trim() { memory_.trim(); }
  [[nodiscard]] MemoryCounters counters() const { return memory_.usage().total; }

 private:
  DriverStorage storage_;
  MemoryManager memory_;
};

}  // namespace cubedock::detail
