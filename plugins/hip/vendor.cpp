#include "cuda_hip/context.hpp"

#include <cubedock/sdk/parameters.hpp>

#include <unistd.h>

#include <bit>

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

std::string target_of([[maybe_unused]] const Driver& driver, [[maybe_unused]] int ordinal) {
#ifdef __HIP_PLATFORM_NVIDIA__
  return "an NVIDIA card";
#else
  hipDeviceProp_t properties{};
  driver.get_properties(&properties, ordinal);
  return properties.gcnArchName;
#endif
}

DeviceFigures describe_card(const Driver& driver, int ordinal) {
  DeviceFigures figures = driver.describe(ordinal);
  DeviceInfo& info = figures.info;
  int version = 0;
  driver.get_version(&version);
  figures.target = target_of(driver, ordinal);
  // Many cards share a name, and the caches must tell them apart.
  info.driver = "HIP " + std::to_string(version) + ", " + figures.target;
  // The hardware counts units along an axis, not cubes, and in 32 bits.
  info.max_cube_count = {static_cast<std::uint32_t>(UINT32_MAX / info.max_units_per_cube), 65535,
                         65535};

  // On RDNA, which has planes of 32, a multiprocessor is a pair of compute units.
  const bool paired = info.plane_size == 32;
  figures.shared_memory_per_multiprocessor = (paired ? 2 : 1) * info.max_shared_memory_size;
  figures.f32_rate = paired ? 128 : 64;
  figures.f64_rate = paired ? 4 : figures.target.starts_with("gfx908") ? 32 : 64;
  figures.f16_matrix_rate =
      figures.architecture == 90 || figures.architecture / 10 == 11 ? 512 : 1024;
  return figures;
}

}  // namespace

Vendor::Options::Options(const Parameters& given) { sdk::check_option_names(given, {}); }

#ifndef __HIP_PLATFORM_NVIDIA__
Library Vendor::open_runtime() {
  const std::vector<std::string> files{"libamdhip64.so.7", "libamdhip64.so.6"};
  // The runtime may bring a shared LLVM, which crashes a Vulkan driver that has another version.
  if (access("/dev/kfd", F_OK) != 0 && access("/dev/dxg", F_OK) != 0 &&
      !Library::is_loaded(files)) {
    throw Error(ErrorCode::Unavailable, "there is no AMD device: /dev/kfd does not exist");
  }
  return {"the ROCm runtime", files, rocm_toolkit()};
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
    devices.push_back(describe_card(*this, ordinal));
  }
  return devices;
}

void Vendor::fail(const char* call, Result result) const {
  throw Error(code_of(result), std::string{call} + " failed: " + error_name(result));
}

// Another library's next `hipGetLastError` would report it. ROCm 7 keeps no note of "not ready",
// and the error that it holds then is someone else's.
void Vendor::forget(Result result) const noexcept {
  if (peek_at_last_error() == result) static_cast<void>(take_last_error());
}

const char* Vendor::targets() { return CUBEDOCK_TARGETS; }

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

// A code object is for one card alone.
void Context::fit_to_code(DeviceFigures& /*figures*/, FunctionHandle /*function*/) const {}

// The pointer attribute for the size has only 32 bits.
std::uint64_t Context::end_of_allocation(std::uint64_t address) const {
  hipDeviceptr_t start{};
  std::size_t size = 0;
  driver.get_address_range(&start, &size, std::bit_cast<hipDeviceptr_t>(address));
  return std::bit_cast<std::uint64_t>(start) + size;
}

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
