#include "common/memory.hpp"

#include <bit>

namespace cubedock::gpu {

DeviceMemory::DeviceMemory(const Context& context, std::uint64_t size)
    : allocation_(context, context.driver.free, context.driver.allocate, size) {
  base_ = std::bit_cast<std::byte*>(allocation_.get());
}

PinnedMemory::PinnedMemory(const Context& context, std::uint64_t size)
    : allocation_(context, context.driver.free_pinned, context.driver.allocate_pinned, size,
                  Driver::pinned_flags) {
  base_ = static_cast<std::byte*>(allocation_.get());
}

}  // namespace cubedock::gpu
