// Devices, errors and memory.
#include "hip/entry.hpp"

#include <cstdio>

namespace cubedock::mock {
namespace {

int attribute_of(hipDeviceAttribute_t attribute, const Card& card) {
  switch (attribute) {
    case hipDeviceAttributeComputeCapabilityMajor: return card.major;
    case hipDeviceAttributeComputeCapabilityMinor: return card.minor;
    case hipDeviceAttributeWarpSize: return card.plane_size;
    case hipDeviceAttributeMultiprocessorCount: return card.multiprocessors;
    case hipDeviceAttributeMaxSharedMemoryPerBlock: return 1024 * card.shared_kib_per_cube;
    case hipDeviceAttributeMaxThreadsPerBlock:
    case hipDeviceAttributeMaxBlockDimX:
    case hipDeviceAttributeMaxBlockDimY:
    case hipDeviceAttributeMaxBlockDimZ: return 1024;
    case hipDeviceAttributeL2CacheSize: return 4 << 20;
    case hipDeviceAttributeClockRate:
    case hipDeviceAttributeMemoryClockRate: return 1'700'000;
    case hipDeviceAttributeMemoryBusWidth: return 4096;
    case hipDeviceAttributeIntegrated: return 0;
    default: throw Failure{Status::NotSupported, "the mock knows the attribute"};
  }
}

/// As ROCm 6 and 7 give those that have 32 bits, which is too few for a range's size.
std::uint32_t narrow_attribute(const Region& region, hipPointer_attribute attribute) {
  constexpr std::uint32_t on_host = 1, on_device = 2;
  const int owner = region.physical->device;
  switch (attribute) {
    case HIP_POINTER_ATTRIBUTE_MEMORY_TYPE: return owner == host ? on_host : on_device;
    case HIP_POINTER_ATTRIBUTE_DEVICE_ORDINAL: return std::max(owner, 0);
    case HIP_POINTER_ATTRIBUTE_RANGE_SIZE: return static_cast<std::uint32_t>(region.physical->size);
    default: throw Failure{Status::NotSupported, "the mock knows the attribute"};
  }
}

}  // namespace

Settings default_settings() { return {.targets = {"gfx942", "gfx942"}, .version = 60'342'134}; }

int& current_device() {
  thread_local int device = 0;
  return device;
}

hipError_t at_any_time(const std::function<void(Machine&)>& body) {
  bool is_rocm_6 = false;
  const auto status = static_cast<hipError_t>(status_of([&](Machine& machine) {
    is_rocm_6 = machine.settings.version < 70'000'000;
    body(machine);
  }));
  if (is_rocm_6 || (status != hipSuccess && status != hipErrorNotReady)) last_error() = status;
  return status;
}

}  // namespace cubedock::mock

using namespace cubedock::mock;

hipError_t hipPeekAtLastError() { return static_cast<hipError_t>(last_error()); }
hipError_t hipGetLastError() { return static_cast<hipError_t>(std::exchange(last_error(), 0)); }

const char* hipGetErrorName(hipError_t error) {
  thread_local std::array<char, 32> name{};
  std::snprintf(name.data(), name.size(), "error %d", error);
  return name.data();
}

hipError_t hipRuntimeGetVersion(int* version) {
  return at_any_time([&](Machine& m) { *version = m.settings.version; });
}

hipError_t hipGetDeviceCount(int* count) {
  return at_any_time([&](Machine& m) { *count = static_cast<int>(m.settings.targets.size()); });
}

hipError_t hipDeviceGet(hipDevice_t* device, int ordinal) {
  return at_any_time([&](Machine& m) {
    static_cast<void>(m.card(ordinal));
    *device = ordinal;
  });
}

hipError_t hipSetDevice(int device) { return hipDeviceGet(&current_device(), device); }
hipError_t hipGetDevice(int* device) { return hipDeviceGet(device, current_device()); }

// Real cards of different architectures share names too.
hipError_t hipDeviceGetName(char* name, int size, hipDevice_t) {
  return at_any_time([&](Machine&) { std::snprintf(name, size, "Mock Radeon Graphics"); });
}

hipError_t hipDeviceTotalMem(std::size_t* size, hipDevice_t) {
  return at_any_time([&](Machine& m) { *size = m.settings.memory_size; });
}

hipError_t hipDeviceGetAttribute(int* value, hipDeviceAttribute_t attribute, int device) {
  return at_any_time([&](Machine& m) { *value = attribute_of(attribute, m.card(device)); });
}

hipError_t hipGetDeviceProperties(hipDeviceProp_t* properties, int device) {
  return at_any_time([&](Machine& m) {
    const Card card = m.card(device);
    *properties = {};
    std::snprintf(properties->gcnArchName, sizeof properties->gcnArchName, "%s%s",
                  card.target.data(), card.major == 9 ? ":sramecc+:xnack-" : "");
  });
}

hipError_t hipDeviceCanAccessPeer(int* answer, int device, int owner) {
  return at_any_time([&](Machine& m) { *answer = m.are_linked(device, owner); });
}

hipError_t hipDeviceEnablePeerAccess(int owner, unsigned flags) {
  return on_device([&](Machine& m) {
    require(flags == 0, "the flags are zero");
    m.enable_access(current_device(), owner);
  });
}

hipError_t hipMalloc(void** pointer, std::size_t size) {
  return on_device([&](Machine& m) {
    *pointer = std::bit_cast<void*>(m.memory.allocate(current_device(), size));
  });
}

hipError_t hipFree(void* pointer) {
  return at_any_time([&](Machine& m) { m.memory.free(address_of(pointer), false); });
}

hipError_t hipHostMalloc(void** pointer, std::size_t size, unsigned) {
  return on_device(
      [&](Machine& m) { *pointer = std::bit_cast<void*>(m.memory.allocate(host, size)); });
}

hipError_t hipHostFree(void* pointer) {
  return at_any_time([&](Machine& m) { m.memory.free(address_of(pointer), true); });
}

hipError_t hipPointerGetAttribute(void* value, hipPointer_attribute attribute,
                                  hipDeviceptr_t pointer) {
  return at_any_time([&](Machine& m) {
    const Region& region = m.memory.region_at(address_of(pointer));
    if (attribute == HIP_POINTER_ATTRIBUTE_RANGE_START_ADDR) return write(value, region.start);
    write(value, narrow_attribute(region, attribute));
  });
}

hipError_t hipMemGetAddressRange(hipDeviceptr_t* start, std::size_t* size, hipDeviceptr_t pointer) {
  return at_any_time([&](Machine& m) {
    const Region& region = m.memory.region_at(address_of(pointer));
    *start = std::bit_cast<void*>(region.start);
    *size = region.physical->size;
  });
}
