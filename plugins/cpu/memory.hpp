// Memory straight from the operating system. Device and host memory are the same thing here.
#pragma once

#include <cubedock/sdk/backend.hpp>

#include <atomic>
#include <cstddef>
#include <cstdint>

namespace cubedock::cpu {

/// The size of a huge page.
inline constexpr std::uint64_t granule_size = std::uint64_t{2} << 20;

/// The machine's memory, or the limit of the process's control group where that is less.
std::uint64_t usable_memory_size();

/// A range of addresses, inaccessible until committed. One of a granule or more starts on one.
class Mapping {
 public:
  explicit Mapping(std::uint64_t size);
  Mapping(const Mapping&) = delete;
  Mapping& operator=(const Mapping&) = delete;
  ~Mapping();

  [[nodiscard]] std::byte* data() const { return data_; }
  void commit(std::uint64_t offset, std::uint64_t size);
  void decommit(std::uint64_t offset, std::uint64_t size);
  /// Its start can then be read and run, and no longer written.
  void make_executable(std::uint64_t size);

 private:
  std::size_t mapped_size_;
  void* mapped_;
  std::byte* data_;
};

/// Linux promises more memory than it has, and kills the process that takes it at its word.
/// Counting what is committed turns that into an error.
class MemoryBudget {
 public:
  explicit MemoryBudget(std::uint64_t size) : size_(size) {}

  [[nodiscard]] std::uint64_t size() const { return size_; }
  void take(std::uint64_t bytes);
  void give_back(std::uint64_t bytes) { taken_ -= bytes; }

 private:
  std::uint64_t size_;
  std::atomic<std::uint64_t> taken_{0};
};

class Memory : public sdk::Memory {
 public:
  std::uint64_t native_address() final { return reinterpret_cast<std::uintptr_t>(host_pointer()); }
};

/// Someone else's.
class WrappedMemory final : public Memory {
 public:
  explicit WrappedMemory(std::uint64_t address) : data_(reinterpret_cast<void*>(address)) {}

  void* host_pointer() override { return data_; }

 private:
  void* data_;
};

/// Starts with nothing committed.
class MappedMemory final : public Memory {
 public:
  MappedMemory(MemoryBudget& budget, std::uint64_t size) : budget_(budget), mapping_(size) {}
  ~MappedMemory() override { budget_.give_back(committed_); }

  void* host_pointer() override { return mapping_.data(); }
  void commit(std::uint64_t offset, std::uint64_t size) override;
  void decommit(std::uint64_t offset, std::uint64_t size) override;

 private:
  MemoryBudget& budget_;
  Mapping mapping_;
  std::uint64_t committed_ = 0;
};

/// Null for an operand that is absent.
inline std::byte* pointer_to(sdk::Address address) {
  if (address.memory == nullptr) return nullptr;
  return static_cast<std::byte*>(address.memory->host_pointer()) + address.offset;
}

}  // namespace cubedock::cpu
