#pragma once

#include <cubedock/plugin.h>

#include <cstddef>
#include <cstdint>

namespace cubedock::detail {

struct RawMemory {
  cubedock_memory* handle = nullptr;
  std::byte* host_pointer = nullptr;
  std::uint64_t address = 0;  ///< As kernels know it, or zero.
  std::uint64_t object = 0;   ///< What the device's API knows it by, or zero.
};

struct StorageProperties {
  std::uint64_t alignment = 256;
  std::uint64_t memory_size = 0;          ///< Zero where it is unknown.
  std::uint64_t max_allocation_size = 0;  ///< Zero where there is no such limit.
  std::uint64_t granule_size = 0;         ///< Zero where there is no virtual memory.
  std::uint64_t max_range_size = 0;
};

/// Where pools get raw memory. A refusal is thrown as `ErrorCode::OutOfMemory`.
class Storage {
 public:
  virtual ~Storage() = default;

  [[nodiscard]] virtual StorageProperties properties() const = 0;
  [[nodiscard]] virtual RawMemory allocate(std::uint64_t size) = 0;
  virtual void free(RawMemory memory) noexcept = 0;

  [[nodiscard]] virtual RawMemory reserve(std::uint64_t size) = 0;
  virtual void commit(RawMemory range, std::uint64_t offset, std::uint64_t size) = 0;
  virtual void decommit(RawMemory range, std::uint64_t offset, std::uint64_t size) = 0;
};

}  // namespace cubedock::detail
