#include "cuda_hip/memory.hpp"

#include <algorithm>
#include <bit>
#include <string>

namespace cubedock::gpu {
namespace {

#define CUBEDOCK_POINTER(name) \
  CUBEDOCK_EITHER(CU_POINTER_ATTRIBUTE_##name, HIP_POINTER_ATTRIBUTE_##name)

[[noreturn]] void refuse_pointer(const std::string& reason) {
  throw Error(ErrorCode::InvalidArgument, reason);
}

/// For the attributes that have 4 bytes.
std::uint32_t pointer_attribute(const Driver& driver, std::uint64_t address, auto which) {
  std::uint32_t value = 0;
  const auto& get = driver.get_pointer_attribute;
  using Pointer = CUBEDOCK_EITHER(CUdeviceptr, hipDeviceptr_t);
  const Result result = get.unchecked(&value, which, std::bit_cast<Pointer>(address));
  if (result == Driver::invalid_value) {
    refuse_pointer("the bytes are not all device memory: the driver does not know them");
  }
  get.check(result);
  return value;
}

void require_on_device(const Context& context, std::uint64_t address) {
  constexpr std::uint32_t host_memory = 1;  // In CUDA, and in ROCm from 6 on.
  if (pointer_attribute(context.driver, address, CUBEDOCK_POINTER(MEMORY_TYPE)) <= host_memory) {
    refuse_pointer("the pointer is to host memory, not to device memory");
  }
  const auto owner = pointer_attribute(context.driver, address, CUBEDOCK_POINTER(DEVICE_ORDINAL));
  if (owner != static_cast<std::uint32_t>(context.ordinal())) {
    refuse_pointer("the memory is on device " + std::to_string(owner) + ", not on device " +
                   std::to_string(context.ordinal()));
  }
}

}  // namespace

// Kernels may read the whole of the aligned 16 bytes that hold an operand's last element.
DeviceMemory::DeviceMemory(const Context& context, std::uint64_t size)
    : Memory(context),
      allocation_(context, context.driver.free, context.driver.allocate,
                  std::max(size, (size + 15) / 16 * 16)) {
  base_ = std::bit_cast<std::byte*>(allocation_.get());
}

PinnedMemory::PinnedMemory(const Context& context, std::uint64_t size)
    : Memory(context),
      allocation_(context, context.driver.free_pinned, context.driver.allocate_pinned, size,
                  Driver::pinned_flags) {
  base_ = static_cast<std::byte*>(allocation_.get());
}

ForeignMemory::ForeignMemory(const Context& context, std::uint64_t address, std::uint64_t size)
    : Memory(context) {
  const Context::Scope scope{context};
  require_on_device(context, address);
  const std::uint64_t room = context.end_of_allocation(address) - address;
  if (size > room) {
    refuse_pointer("the buffer reaches " + std::to_string(size - room) +
                   " bytes past the end of its allocation");
  }
  // A reserved range need not be backed to its end.
  if (size != 0) require_on_device(context, address + size - 1);
  base_ = std::bit_cast<std::byte*>(address);
}

#undef CUBEDOCK_POINTER

}  // namespace cubedock::gpu
