// Every allocation is one VkBuffer, which copies name and shaders reach by its device address.
#pragma once

#include "driver/context.hpp"

#include <cubedock/sdk/backend.hpp>

#include <atomic>
#include <cstdint>
#include <vector>

namespace cubedock::vulkan {

/// Counts a device's VkDeviceMemory objects, since passing its limit is undefined behaviour.
class Heap {
 public:
  explicit Heap(Context& context) : context_(context) {}

  [[nodiscard]] Context& context() const { return context_; }
  /// The size of the pieces that back a `SparseMemory`.
  [[nodiscard]] std::uint64_t granule_size() const;
  /// The best of the memory types in the mask `allowed`.
  [[nodiscard]] std::uint32_t choose_type(sdk::MemoryKind kind, std::uint32_t allowed) const;
  [[nodiscard]] std::shared_ptr<VkDeviceMemory_T> allocate(std::uint32_t type, std::uint64_t size);

 private:
  Context& context_;
  std::atomic<std::uint64_t> allocation_count_ = 0;
};

class Memory : public sdk::Memory {
 public:
  [[nodiscard]] VkBuffer buffer() const { return buffer_.get(); }
  [[nodiscard]] VkDeviceAddress address() const { return address_; }
  std::uint64_t native_address() final { return address_; }
  std::uint64_t native_object() final { return reinterpret_cast<std::uintptr_t>(buffer()); }

 protected:
  Memory(const Context& context, Owned<VkBuffer> buffer);
  /// Call it once the buffer is bound, or at once for a sparse one.
  void find_address(const Context& context);

  // Declared first, so that the buffer goes before what backs it.
  std::vector<std::shared_ptr<VkDeviceMemory_T>> backing_;
  Owned<VkBuffer> buffer_;
  VkMemoryRequirements requirements_{};

 private:
  VkDeviceAddress address_ = 0;
};

/// A buffer that the program made on this device, and keeps.
class WrappedMemory final : public Memory {
 public:
  WrappedMemory(const Context& context, VkBuffer buffer, std::uint64_t size);
};

/// Backed in one piece. Device memory has a host pointer too, where the memory is unified.
class PlainMemory final : public Memory {
 public:
  PlainMemory(Heap& heap, sdk::MemoryKind kind, std::uint64_t size);

  void* host_pointer() override { return mapped_; }

 private:
  void* mapped_ = nullptr;
};

/// Backed by one VkDeviceMemory for each committed granule.
class SparseMemory final : public Memory {
 public:
  SparseMemory(Heap& heap, std::uint64_t size);

  void commit(std::uint64_t offset, std::uint64_t size) override;
  void decommit(std::uint64_t offset, std::uint64_t size) override;

 private:
  /// Backs the granules from `offset` on with `pieces`, of which a null one unbinds.
  void bind(std::uint64_t offset, std::vector<std::shared_ptr<VkDeviceMemory_T>> pieces);

  Heap& heap_;
  std::uint64_t granule_size_;
};

inline const Memory& memory_of(sdk::Address address) {
  return static_cast<const Memory&>(*address.memory);
}

/// Zero for an operand that is absent.
inline VkDeviceAddress device_address(sdk::Address address) {
  return address.memory != nullptr ? memory_of(address).address() + address.offset : 0;
}

}  // namespace cubedock::vulkan
