// Devices and their contexts.
#include "cuda/entry.hpp"

#include <cstdio>

namespace cubedock::mock {
namespace {

// None of these has a destructor, since calls still come as the process exits.
bool is_initialized = false;
std::array<int, 16> retained{};
thread_local std::array<int, 16> pushed_aside{};
thread_local std::size_t depth = 0;

bool is_live(int device) { return device >= 0 && retained.at(device) > 0; }

int attribute_of(const Machine& machine, CUdevice_attribute attribute, const Card& card) {
  switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: return card.major;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: return card.minor;
    case CU_DEVICE_ATTRIBUTE_WARP_SIZE: return card.plane_size;
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: return card.multiprocessors;
    case CU_DEVICE_ATTRIBUTE_SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO: return card.f64_ratio;
    case CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH: return card.major >= 9;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN:
      return 1024 * card.shared_kib_per_cube;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR:
      return 1024 * (card.shared_kib_per_cube + (card.major >= 8 ? 1 : 0));
    case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK:
    case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X:
    case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y: return 1024;
    case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z: return 64;
    case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X: return INT32_MAX;
    case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y:
    case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z: return 65535;
    case CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE: return 40 << 20;
    case CU_DEVICE_ATTRIBUTE_CLOCK_RATE:
    case CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE: return 1'700'000;
    case CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH: return 5120;
    case CU_DEVICE_ATTRIBUTE_INTEGRATED: return 0;
    case CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED: return 1;
    case CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WITH_CUDA_VMM_SUPPORTED:
    case CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED:
      return machine.settings.can_export_memory;
    default: throw Failure{Status::NotSupported, "the mock knows the attribute"};
  }
}

}  // namespace

Settings default_settings() {
  const char* named = std::getenv("CUBEDOCK_MOCK_CARD");
  const std::string card = named != nullptr ? named : "sm_80";
  return {.targets = {card, card}, .version = CUDA_VERSION};
}

int& current_device() {
  thread_local int device = -1;
  return device;
}

CUresult initialized(const std::function<void(Machine&)>& body) {
  return at_any_time([&](Machine& machine) {
    require(is_initialized, "cuInit comes first", Status::NotInitialized);
    body(machine);
  });
}

CUresult releasing(const std::function<void(Machine&)>& body) {
  return initialized([&](Machine& machine) {
    require(is_live(current_device()), "a live context is current", Status::InvalidContext);
    body(machine);
  });
}

}  // namespace cubedock::mock

using namespace cubedock::mock;

CUresult cuInit(unsigned flags) {
  return at_any_time([&](Machine&) {
    require(flags == 0, "the flags are zero");
    is_initialized = true;
  });
}

CUresult cuDriverGetVersion(int* version) {
  return at_any_time([&](Machine& m) { *version = m.settings.version; });
}

// NVRTC asks a driver that is present for its private functions, and does without them.
CUresult cuGetExportTable(const void**, const CUuuid*) { return CUDA_ERROR_NOT_SUPPORTED; }

// The plugin then gives the number.
CUresult cuGetErrorName(CUresult, const char**) { return CUDA_ERROR_INVALID_VALUE; }
CUresult cuGetErrorString(CUresult, const char**) { return CUDA_ERROR_INVALID_VALUE; }

CUresult cuDeviceGetCount(int* count) {
  return initialized([&](Machine& m) { *count = static_cast<int>(m.settings.targets.size()); });
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  return initialized([&](Machine& m) {
    static_cast<void>(m.card(ordinal));
    *device = ordinal;
  });
}

CUresult cuDeviceGetName(char* name, int size, CUdevice device) {
  return initialized(
      [&](Machine& m) { std::snprintf(name, size, "Mock %s", m.card(device).target.data()); });
}

CUresult cuDeviceTotalMem(std::size_t* size, CUdevice) {
  return initialized([&](Machine& m) { *size = m.settings.memory_size; });
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice device) {
  return initialized([&](Machine& m) { *value = attribute_of(m, attribute, m.card(device)); });
}

CUresult cuDeviceCanAccessPeer(int* answer, CUdevice device, CUdevice owner) {
  return initialized([&](Machine& m) { *answer = m.are_linked(device, owner); });
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  return initialized([&](Machine&) {
    ++retained.at(device);
    *context = context_of(device);
  });
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device) {
  return initialized([&](Machine&) {
    require(is_live(device), "a context is released once for each retain", Status::InvalidContext);
    --retained[device];
  });
}

CUresult cuCtxGetCurrent(CUcontext* context) {
  return initialized([&](Machine&) { *context = context_of(current_device()); });
}

CUresult cuCtxPushCurrent(CUcontext context) {
  return initialized([&](Machine&) {
    require(is_live(device_of(context)), "the context is live", Status::InvalidContext);
    pushed_aside.at(depth++) = std::exchange(current_device(), device_of(context));
  });
}

CUresult cuCtxPopCurrent(CUcontext* context) {
  return initialized([&](Machine&) {
    require(depth > 0, "a pop follows a push", Status::InvalidContext);
    *context = context_of(std::exchange(current_device(), pushed_aside.at(--depth)));
  });
}

CUresult cuCtxEnablePeerAccess(CUcontext owner, unsigned flags) {
  return in_context([&](Machine& m) {
    require(flags == 0, "the flags are zero");
    m.enable_access(current_device(), device_of(owner));
  });
}
