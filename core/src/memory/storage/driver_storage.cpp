#include "memory/storage/driver_storage.hpp"

namespace cubedock::detail {

StorageProperties DriverStorage::properties() const {
  StorageProperties properties{.alignment = driver_.info.alignment,
                               .max_allocation_size = driver_.info.max_allocation_size};
  if (kind_ == CUBEDOCK_MEMORY_HOST) return properties;
  properties.memory_size = driver_.info.memory_size;
  if (const auto& extension = driver_.virtual_memory) {
    properties.granule_size = extension->granule_size(driver_.device());
    properties.max_range_size = extension->max_range_size(driver_.device());
  }
  return properties;
}

RawMemory DriverStorage::allocate(std::uint64_t size) {
  cubedock_memory* handle = nullptr;
  void* host_pointer = nullptr;
  driver_.call("allocate a page", driver_.table.allocate, driver_.device(), kind_, size, &handle,
               &host_pointer);
  return describe(handle, host_pointer);
}

void DriverStorage::free(RawMemory memory) noexcept {
  if (may_tear_down()) driver_.table.deallocate(driver_.device(), memory.handle);
}

RawMemory DriverStorage::reserve(std::uint64_t size) {
  const auto& extension = *driver_.virtual_memory;
  cubedock_memory* range = nullptr;
  driver_.call("reserve addresses", extension.reserve, driver_.device(), size, &range);
  return describe(range,
                  extension.host_pointer != nullptr ? extension.host_pointer(range) : nullptr);
}

void DriverStorage::commit(RawMemory range, std::uint64_t offset, std::uint64_t size) {
  driver_.call("back addresses", driver_.virtual_memory->commit, range.handle, offset, size);
}

void DriverStorage::decommit(RawMemory range, std::uint64_t offset, std::uint64_t size) {
  driver_.call("unmap memory", driver_.virtual_memory->decommit, range.handle, offset, size);
}

RawMemory DriverStorage::describe(cubedock_memory* handle, void* host_pointer) const {
  RawMemory memory{handle, static_cast<std::byte*>(host_pointer)};
  if (driver_.native_handles && kind_ == CUBEDOCK_MEMORY_DEVICE) {
    memory.address = driver_.native_handles->memory_address(handle);
    memory.object = driver_.native_handles->memory_object(handle);
  }
  return memory;
}

}  // namespace cubedock::detail
