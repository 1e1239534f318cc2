// Device and pinned memory. Both lie in the one address space that host and device share.
#pragma once

#include "common/owned.hpp"

#include <cubedock/sdk/backend.hpp>

#include <cstddef>
#include <cstdint>

namespace cubedock::gpu {

class Memory : public sdk::Memory {
 public:
  [[nodiscard]] std::byte* base() const { return base_; }

 protected:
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

/// What a kernel dereferences; null for an operand that is absent.
[[nodiscard]] inline std::byte* pointer_to(sdk::Address address) {
  if (address.memory == nullptr) return nullptr;
  return static_cast<const Memory*>(address.memory)->base() + address.offset;
}

}  // namespace cubedock::gpu
