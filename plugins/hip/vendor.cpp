#include "cuda_hip/device.hpp"
#include "cuda_hip/driver.hpp"

#include <cubedock/sdk/parameters.hpp>

#include <unistd.h>

CUBEDOCK_DECLARE_IMAGE(transform);

namespace cubedock::gpu {
namespace {

ErrorCode code_of(Result result) {
  switch (result) {
    case hipErrorOutOfMemory: return ErrorCode::OutOfMemory;
    case hipErrorInvalidImage:
    case hipErrorInvalidKernelFile: return ErrorCode::InvalidArgument;
    case hipErrorNoBinaryForGpu:
    case hipErrorNotSupported: return ErrorCode::Unsupported;
    case hipErrorDeinitialized:
    case hipErrorNoDevice: return ErrorCode::Unavailable;
    case hipErrorAssert:
    case hipErrorECCNotCorrectable:
    case hipErrorIllegalAddress:
    case hipErrorLaunchFailure:
    case hipErrorLaunchTimeOut: return ErrorCode::DeviceLost;
    default: return ErrorCode::Internal;
  }
}

DeviceFigures describe_card(const Driver& driver, int ordinal) {
  DeviceFigures figures = driver.describe(ordinal);
  DeviceInfo& info = figures.info;
  int version = 0;
  driver.get_version(&version);
  info.driver = "HIP " + std::to_string(version);
  // The hardware counts units along an axis, not cubes, and in 32 bits.
  info.max_cube_count = {static_cast<std::uint32_t>(UINT32_MAX / info.max_units_per_cube), 65535,
                         65535};

  // On RDNA, which has planes of 32, a multiprocessor is a pair of compute units.
  const bool paired = info.plane_size == 32;
  figures.shared_memory_per_multiprocessor = (paired ? 2 : 1) * info.max_shared_memory_size;
  figures.f32_rate = paired ? 128 : 64;
  figures.f64_rate = paired ? 4 : 64;
  figures.f16_matrix_rate =
      figures.architecture == 90 || figures.architecture / 10 == 11 ? 512 : 1024;
  return figures;
}

/// Whether the embedded code includes the device's architecture.
bool has_code_for(const Driver& driver, int ordinal) {
  const Context context{driver, ordinal};
  const Context::Scope scope{context};
  ModuleHandle module = nullptr;
  if (driver.load_module.unchecked(&module, cubedock_image_transform) != hipSuccess) return false;
  driver.unload_module(module);
  return true;
}

}  // namespace

Vendor::Options::Options(const Parameters& given) { sdk::check_option_names(given, {}); }

#ifndef __HIP_PLATFORM_NVIDIA__
Library Vendor::open_runtime() {
  // The runtime may bring a shared LLVM, which crashes a Vulkan driver that has another version.
  if (access("/dev/kfd", F_OK) != 0 && access("/dev/dxg", F_OK) != 0) {
    throw Error(ErrorCode::Unavailable, "there is no AMD device: /dev/kfd does not exist");
  }
  return {"the ROCm runtime", {"libamdhip64.so.7", "libamdhip64.so.6"}};
}
#endif

std::vector<DeviceFigures> Driver::start() const {
  int count = 0;
  const Result result = get_device_count.unchecked(&count);
  if (result != hipSuccess || count == 0) {
    throw Error(ErrorCode::Unavailable,
                std::string{"the ROCm runtime finds no device ("} + error_name(result) + ")");
  }
  std::vector<DeviceFigures> devices;
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    if (has_code_for(*this, ordinal)) devices.push_back(describe_card(*this, ordinal));
  }
  if (devices.empty()) {
    throw Error(ErrorCode::Unavailable,
                "no device loads the plugin's code, which is built for " CUBEDOCK_HIP_TARGETS);
  }
  return devices;
}

void Vendor::fail(const char* call, Result result) const {
  throw Error(code_of(result), std::string{call} + " failed: " + error_name(result));
}

Context::Scope::Scope(const Context& context) noexcept
    : context_(context), previous_(context.handle_) {
  static_cast<void>(context.driver.get_current_device.unchecked(&previous_));
  static_cast<void>(context.driver.set_current_device.unchecked(context.handle_));
}

Context::Scope::~Scope() {
  if (previous_ == context_.handle_) return;
  static_cast<void>(context_.driver.set_current_device.unchecked(previous_));
}

Context::Context(const Driver& started, int ordinal)
    : driver(started), ordinal_(ordinal), handle_(ordinal) {}

Context::~Context() = default;

bool Context::owns(StreamHandle stream) const { return driver.device_of(stream) == ordinal_; }

NativeDevice Context::native() const { return {"hip", static_cast<std::uint64_t>(ordinal_)}; }

// A kernel may have all of it without asking.
void Context::allow_shared_memory(FunctionHandle /*function*/, std::uint64_t /*size*/) const {}

void Context::launch(FunctionHandle function, const Grid& grid, StreamHandle stream,
                     void** arguments) const {
  const Scope scope{*this};
  driver.launch(function, grid.cubes.x, grid.cubes.y, grid.cubes.z, grid.units.x, grid.units.y,
                grid.units.z, grid.shared_memory_size, stream, arguments, nullptr);
}

void Context::copy(std::byte* destination, const std::byte* source, std::uint64_t size,
                   StreamHandle stream) const {
  const Scope scope{*this};
  driver.copy(destination, source, size, hipMemcpyDefault, stream);
}

}  // namespace cubedock::gpu
