#include "common/memory.hpp"

#include <algorithm>
#include <bit>

namespace cubedock::gpu {

// Kernels may read the whole of the aligned 16 bytes that hold an operand's last element.
DeviceMemory::DeviceMemory(const Context& context, std::uint64_t size)
    : allocation_(context, context.driver.free, context.driver.allocate,
                  std::max(size, (size + 15) / 16 * 16)) {
  base_ = std::bit_cast<std::byte*>(allocation_.get());
}

PinnedMemory::PinnedMemory(const Context& context, std::uint64_t size)
    : allocation_(context, context.driver.free_pinned, context.driver.allocate_pinned, size,
                  Driver::pinned_flags) {
  base_ = static_cast<std::byte*>(allocation_.get());
}

}  // namespace cubedock::gpu
