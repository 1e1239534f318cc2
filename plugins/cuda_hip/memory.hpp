// Device and pinned memory. Both lie in the one address space that host and device share.
#pragma once

#include "cuda_hip/owned.hpp"

#include <cubedock/sdk/backend.hpp>

#include <bit>
#include <cstddef>
#include <cstdint>

namespace cubedock::gpu {

class Memory : public sdk::Memory {
 public:
  explicit Memory(const Context& context) : context_(context) {}

  [[nodiscard]] const Context& context() const { return context_; }
  [[nodiscard]] std::byte* base() const { return base_; }
  [[nodiscard]] std::uint64_t native_address() final { return std::bit_cast<std::uint64_t>(base_); }

 protected:
  const Context& context_;
  std::byte* base_ = nullptr;
};

class DeviceMemory final : public Memory {
 public:
  DeviceMemory(const Context& context, std::uint64_t size);

 private:
  Owned<DevicePointer> allocation_;
};

class PinnedMemory final : public Memory {
 public:
  PinnedMemory(const Context& context, std::uint64_t size);

  [[nodiscard]] void* host_pointer() override { return base_; }

 private:
  Owned<void*> allocation_;
};

/// Someone else's. It must lie within one allocation, or one reserved range, on this device.
class ForeignMemory final : public Memory {
 public:
  ForeignMemory(const Context& context, std::uint64_t address, std::uint64_t size);
};

/// What a kernel dereferences; null for an operand that is absent.
[[nodiscard]] inline std::byte* pointer_to(sdk::Address address) {
  if (address.memory == nullptr) return nullptr;
  return static_cast<const Memory*>(address.memory)->base() + address.offset;
}

}  // namespace cubedock::gpu
