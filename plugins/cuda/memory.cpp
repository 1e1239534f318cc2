#include "memory.hpp"

#include <algorithm>
#include <bit>
#include <span>

namespace cubedock::gpu {
namespace {

CUmemAllocationProp device_memory(const Context& context) {
  const auto has = [&](DeviceAttribute which) {
    return context.driver.attribute(context.ordinal(), which) != 0;
  };
  CUmemAllocationProp properties{};
  properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
  properties.location.id = context.ordinal();
  if (has(CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WITH_CUDA_VMM_SUPPORTED)) {
    properties.allocFlags.gpuDirectRDMACapable = 1;
  }
  if (has(CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED)) {
    properties.requestedHandleTypes = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
  }
  return properties;
}

/// To enable peer access, as other code may, does nothing for virtual memory.
std::vector<CUmemAccessDesc> owner_and_peers(const Context& context) {
  const auto access_of = [](int ordinal) {
    return CUmemAccessDesc{{CU_MEM_LOCATION_TYPE_DEVICE, ordinal},
                           CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  };
  std::vector access{access_of(context.ordinal())};
  int count = 0;
  context.driver.get_device_count(&count);
  for (int peer = 0; peer < count; ++peer) {
    if (context.driver.can_reach(peer, context.ordinal())) access.push_back(access_of(peer));
  }
  return access;
}

}  // namespace

std::uint64_t granule_size(const Context& context) {
  const auto supported = CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED;
  if (context.driver.attribute(context.ordinal(), supported) == 0) return 0;
  const CUmemAllocationProp properties = device_memory(context);
  std::size_t size = 0;
  context.driver.get_granule_size(&size, &properties, CU_MEM_ALLOC_GRANULARITY_RECOMMENDED);
  // Each granule costs the driver some 40 microseconds whatever its size, so a large card has
  // larger ones.
  constexpr std::uint64_t most_granules = 16384;
  std::size_t memory_size = 0;
  context.driver.get_memory_size(&memory_size, context.driver.device_at(context.ordinal()));
  return std::max(size, std::bit_ceil(memory_size / most_granules));
}

AddressRange::AddressRange(const Context& context, std::uint64_t size)
    : Memory(context),
      properties_(device_memory(context)),
      access_(owner_and_peers(context)),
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
  const OutsideCapture outside{context_.driver};
  try {
    for (std::uint64_t at = offset; at < offset + size; at += granule_size_) map_granule(at);
    grant_access(offset, size);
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
  // The mapping keeps the memory alive once its handle is released.
  const Owned<CUmemGenericAllocationHandle> physical{
      context_, driver.release_physical, driver.create_physical, granule_size_, &properties_, 0ULL};
  driver.map(start_ + offset, granule_size_, 0, physical.get(), 0);
  mapped_[offset / granule_size_] = true;
}

void AddressRange::grant_access(std::uint64_t offset, std::uint64_t size) const {
  const auto& set_access = context_.driver.set_access;
  set_access(start_ + offset, size, &access_.front(), 1);
  // A peer may be refused, on a bus that limits their number. The driver's copies then go through
  // the host, and the memory still serves its owner.
  for (const CUmemAccessDesc& peer : std::span{access_}.subspan(1)) {
    set_access.unchecked(start_ + offset, size, &peer, 1);
  }
}

Result AddressRange::unmap(std::uint64_t offset, std::uint64_t size) noexcept {
  const OutsideCapture outside{context_.driver};
  for (std::uint64_t at = offset; at < offset + size; at += granule_size_) {
    if (!mapped_[at / granule_size_]) continue;
    const Result result = context_.driver.unmap.unchecked(start_ + at, granule_size_);
    if (result != CUDA_SUCCESS) return result;
    mapped_[at / granule_size_] = false;
  }
  return CUDA_SUCCESS;
}

}  // namespace cubedock::gpu
