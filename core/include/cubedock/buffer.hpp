#pragma once

#include <cubedock/export.hpp>

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

namespace cubedock {

namespace detail {
struct Access;
struct Block;
}  // namespace detail

enum class Lifetime : std::uint32_t {
  Transient,
  Persistent,  ///< Long-lived data such as weights, which is kept apart so as not to pin gaps.
};

/// Where a pool put a buffer.
struct Placement {
  std::uint64_t page = 0;  ///< Pages and address ranges are numbered in order of creation.
  std::uint64_t offset = 0;
};

/// Shared ownership of device memory. Dropping the last copy is safe on any thread while streams
/// still use the memory, and does not wait for them.
class CUBEDOCK_API Buffer {
 public:
  /// Zero bytes, on no device.
  Buffer() = default;
  Buffer(const Buffer& other) noexcept;
  Buffer(Buffer&& other) noexcept : block_(std::exchange(other.block_, nullptr)) {}
  Buffer& operator=(Buffer other) noexcept {
    std::swap(block_, other.block_);
    return *this;
  }
  ~Buffer() {
    if (block_ != nullptr) release();
  }

  [[nodiscard]] std::uint64_t size() const noexcept;
  [[nodiscard]] Placement placement() const noexcept;

  /// Whether both are the same allocation.
  friend bool operator==(const Buffer&, const Buffer&) = default;

 private:
  friend detail::Access;
  explicit Buffer(detail::Block* block) : block_(block) {}
  void release() noexcept;

  detail::Block* block_ = nullptr;
};

struct MemoryCounters {
  std::uint64_t allocations = 0;     ///< Live ones.
  std::uint64_t bytes_in_use = 0;    ///< As requested.
  std::uint64_t bytes_padding = 0;   ///< What live allocations hold beyond that.
  std::uint64_t bytes_reserved = 0;  ///< Backed by the driver.
  std::uint64_t peak_allocations = 0;
  std::uint64_t peak_bytes_in_use = 0;
  std::uint64_t peak_bytes_padding = 0;
  std::uint64_t peak_bytes_reserved = 0;
  std::uint64_t largest_free_block = 0;
  std::uint64_t driver_calls = 0;
};

struct PoolUsage {
  std::string name{};
  MemoryCounters counters{};
};

struct MemoryUsage {
  MemoryCounters total{};  ///< Device memory, over all pools.
  std::vector<PoolUsage> pools{};
  MemoryCounters staging{};  ///< Pinned host memory, which the limit does not cover.
  std::uint64_t limit = 0;
};

}  // namespace cubedock
