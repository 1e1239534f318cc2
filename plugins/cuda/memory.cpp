#include "memory.hpp"

#include <bit>

namespace cubedock::gpu {
namespace {

CUmemAllocationProp device_memory(const Context& context) {
  CUmemAllocationProp properties{};
  properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
  properties.location.id = context.ordinal();
  return properties;
}

}  // namespace

std::uint64_t granule_size(const Context& context) {
  const auto supported = CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED;
  if (context.driver.attribute(context.ordinal(), supported) == 0) return 0;
  const CUmemAllocationProp properties = device_memory(context);
  std::size_t size = 0;
  context.driver.get_granule_size(&size, &properties, CU_MEM_ALLOC_GRANULARITY_RECOMMENDED);
  return size;
}

AddressRange::AddressRange(const Context& context, std::uint64_t size)
    : context_(context),
      size_(size),
      granule_size_(granule_size(context)),
      mapped_(size / granule_size_) {
  const Context::Scope scope{context_};
  context_.driver.reserve_addresses(&start_, size, granule_size_, 0, 0);
  base_ = std::bit_cast<std::byte*>(start_);
}

AddressRange::~AddressRange() {
  const Context::Scope scope{context_};
  unmap(0, size_);
  context_.driver.free_addresses.unchecked(start_, size_);
}

void AddressRange::commit(std::uint64_t offset, std::uint64_t size) {
  const Context::Scope scope{context_};
  try {
    for (std::uint64_t at = offset; at < offset + size; at += granule_size_) map_granule(at);
    const CUmemAccessDesc access{device_memory(context_).location,
                                 CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    context_.driver.set_access(start_ + offset, size, &access, 1);
  } catch (const Error&) {
    unmap(offset, size);
    throw;
  }
}

void AddressRange::decommit(std::uint64_t offset, std::uint64_t size) {
  const Context::Scope scope{context_};
  context_.driver.unmap.check(unmap(offset, size));
}

void AddressRange::map_granule(std::uint64_t offset) {
  const Driver& driver = context_.driver;
  const CUmemAllocationProp properties = device_memory(context_);
  // The mapping keeps the memory alive once its handle is released.
  const Owned<CUmemGenericAllocationHandle> physical{
      context_, driver.release_physical, driver.create_physical, granule_size_, &properties, 0ULL};
  driver.map(start_ + offset, granule_size_, 0, physical.get(), 0);
  mapped_[offset / granule_size_] = true;
}

Result AddressRange::unmap(std::uint64_t offset, std::uint64_t size) noexcept {
  for (std::uint64_t at = offset; at < offset + size; at += granule_size_) {
    if (!mapped_[at / granule_size_]) continue;
    const Result result = context_.driver.unmap.unchecked(start_ + at, granule_size_);
    if (result != CUDA_SUCCESS) return result;
    mapped_[at / granule_size_] = false;
  }
  return CUDA_SUCCESS;
}

}  // namespace cubedock::gpu
