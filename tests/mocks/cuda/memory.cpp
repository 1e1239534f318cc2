// Allocations, virtual memory and tensor maps.
#include "cuda/entry.hpp"

using namespace cubedock::mock;

namespace {

const void* as_handle(CUmemGenericAllocationHandle handle) { return std::bit_cast<void*>(handle); }

unsigned size_of(CUtensorMapDataType type) {
  switch (type) {
    case CU_TENSOR_MAP_DATA_TYPE_UINT8: return 1;
    case CU_TENSOR_MAP_DATA_TYPE_UINT16: return 2;
    case CU_TENSOR_MAP_DATA_TYPE_UINT32:
    case CU_TENSOR_MAP_DATA_TYPE_TFLOAT32: return 4;
    case CU_TENSOR_MAP_DATA_TYPE_UINT64: return 8;
    default: throw Failure{Status::NotSupported, "the mock knows the type"};
  }
}

void check_tensor_map(const Machine& machine, const CUtensorMap* map, const void* address) {
  require(machine.card(current_device()).major >= 9, "tensor maps need sm_90",
          Status::NotSupported);
  require(std::bit_cast<Address>(map) % 64 == 0, "a tensor map is aligned to 64 bytes");
  require(std::bit_cast<Address>(address) % 16 == 0, "its tensor is aligned to 16 bytes");
}

}  // namespace

CUresult cuMemAlloc(CUdeviceptr* address, std::size_t size) {
  return in_context(
      [&](Machine& m) { *address = unsafely(m).memory.allocate(current_device(), size); });
}

CUresult cuMemFree(CUdeviceptr address) {
  return releasing([&](Machine& m) { unsafely(m).memory.free(address, false); });
}

CUresult cuMemHostAlloc(void** pointer, std::size_t size, unsigned) {
  return in_context([&](Machine& m) {
    *pointer = std::bit_cast<void*>(unsafely(m).memory.allocate(host, size));
  });
}

CUresult cuMemFreeHost(void* pointer) {
  return releasing(
      [&](Machine& m) { unsafely(m).memory.free(std::bit_cast<Address>(pointer), true); });
}

CUresult cuPointerGetAttribute(void* value, CUpointer_attribute attribute, CUdeviceptr address) {
  return initialized([&](Machine& m) {
    const int owner = m.memory.region_at(address).physical->device;
    switch (attribute) {
      case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
        return write<unsigned>(value, owner == host ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE);
      case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL: return write<int>(value, std::max(owner, 0));
      case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR:
        return write(value, m.memory.range_at(address).first);
      case CU_POINTER_ATTRIBUTE_RANGE_SIZE: return write(value, m.memory.range_at(address).second);
      default: throw Failure{Status::NotSupported, "the mock knows the attribute"};
    }
  });
}

CUresult cuMemGetAllocationGranularity(std::size_t* size, const CUmemAllocationProp*,
                                       CUmemAllocationGranularity_flags) {
  return initialized([&](Machine&) { *size = AddressSpace::granule_size; });
}

CUresult cuMemAddressReserve(CUdeviceptr* address, std::size_t size, std::size_t, CUdeviceptr,
                             unsigned long long) {
  return initialized([&](Machine& m) { *address = m.memory.reserve(size); });
}

CUresult cuMemAddressFree(CUdeviceptr address, std::size_t size) {
  return initialized([&](Machine& m) { m.memory.unreserve(address, size); });
}

CUresult cuMemCreate(CUmemGenericAllocationHandle* handle, std::size_t size,
                     const CUmemAllocationProp* properties, unsigned long long) {
  return initialized([&](Machine& m) {
    const bool for_network = properties->allocFlags.gpuDirectRDMACapable != 0;
    const bool for_processes =
        properties->requestedHandleTypes == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
    require(size % AddressSpace::granule_size == 0, "physical memory is whole granules");
    require(m.settings.can_export_memory || !(for_network || for_processes),
            "only a card that can export memory is asked to", Status::NotSupported);
    const int device = properties->location.id;
    auto physical = m.memory.create({device, size, for_network && for_processes});
    auto& object = m.objects.create<PhysicalHandle>(device);
    object.physical = std::move(physical);
    give(handle, object);
  });
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle) {
  return initialized([&](Machine& m) { m.objects.destroy<PhysicalHandle>(as_handle(handle)); });
}

CUresult cuMemMap(CUdeviceptr address, std::size_t size, std::size_t offset,
                  CUmemGenericAllocationHandle handle, unsigned long long) {
  return initialized([&](Machine& m) {
    require(offset == 0, "the offset is zero", Status::NotSupported);
    m.memory.map(address, size, m.objects.get<PhysicalHandle>(as_handle(handle)).physical);
  });
}

CUresult cuMemUnmap(CUdeviceptr address, std::size_t size) {
  return initialized([&](Machine& m) { m.memory.unmap(address, size); });
}

CUresult cuMemSetAccess(CUdeviceptr address, std::size_t size, const CUmemAccessDesc* access,
                        std::size_t count) {
  return initialized([&](Machine& m) {
    const int owner = m.memory.region_at(address).physical->device;
    for (std::size_t index = 0; index < count; ++index) {
      const int device = access[index].location.id;
      require(device == owner || m.are_linked(device, owner), "a peer has a link",
              Status::InvalidDevice);
      require(device == owner || !m.settings.has_too_many_peers, "the bus has room for a peer",
              Status::TooManyPeers);
      m.memory.grant(address, size, device);
    }
  });
}

CUresult cuTensorMapEncodeTiled(CUtensorMap* map, CUtensorMapDataType type, cuuint32_t rank,
                                void* address, const cuuint64_t* extents, const cuuint64_t* strides,
                                const cuuint32_t* box, const cuuint32_t*, CUtensorMapInterleave,
                                CUtensorMapSwizzle swizzle, CUtensorMapL2promotion,
                                CUtensorMapFloatOOBfill) {
  return in_context([&](Machine& m) {
    check_tensor_map(m, map, address);
    require(rank >= 1 && rank <= 5, "a tensor map has 1 to 5 axes");
    for (unsigned axis = 0; axis < rank; ++axis) {
      require(extents[axis] != 0 && extents[axis] <= 1UL << 32, "an extent is from 1 to 2^32");
      require(box[axis] != 0 && box[axis] <= 256, "a box's side is from 1 to 256");
      require(axis == 0 || (strides[axis - 1] % 16 == 0 && strides[axis - 1] < 1UL << 40),
              "a stride is a multiple of 16 bytes, below 2^40");
    }
    const unsigned row_size = box[0] * size_of(type);
    require(row_size % 16 == 0, "a box's row is a multiple of 16 bytes");
    require(swizzle == CU_TENSOR_MAP_SWIZZLE_NONE || row_size <= 16U << swizzle,
            "a box's row fits its swizzle");
    *map = {};
  });
}

CUresult cuTensorMapReplaceAddress(CUtensorMap* map, void* address) {
  return in_context([&](Machine& m) {
    check_tensor_map(m, map, address);
    m.memory.touch(current_device(), address, 1);
  });
}
