#include "driver.hpp"

#include "common/device.hpp"

#include <cubedock/sdk/parameters.hpp>

#include <array>

CUBEDOCK_DECLARE_IMAGE(transform);

namespace cubedock::gpu {
namespace {

ErrorCode code_of(Result result) {
  switch (result) {
    case hipErrorOutOfMemory: return ErrorCode::OutOfMemory;
    case hipErrorNoBinaryForGpu:
    case hipErrorNotSupported: return ErrorCode::Unsupported;
    case hipErrorDeinitialized:
    case hipErrorNoDevice: return ErrorCode::Unavailable;
    case hipErrorECCNotCorrectable:
    case hipErrorIllegalAddress:
    case hipErrorLaunchFailure:
    case hipErrorLaunchTimeOut: return ErrorCode::DeviceLost;
    default: return ErrorCode::Internal;
  }
}

DeviceFigures describe(const Driver& driver, int ordinal) {
  const auto get = [&](hipDeviceAttribute_t which) {
    int value = 0;
    driver.get_attribute(&value, which, ordinal);
    return static_cast<std::uint32_t>(value);
  };
  DeviceFigures figures{.ordinal = ordinal};
  DeviceInfo& info = figures.info;
  std::array<char, 256> name{};
  driver.get_device_name(name.data(), name.size() - 1, ordinal);
  info.name = name.data();
  int version = 0;
  driver.get_version(&version);
  info.driver = "HIP " + std::to_string(version);
  driver.get_memory_size(&info.memory_size, ordinal);
  info.kind =
      get(hipDeviceAttributeIntegrated) != 0 ? DeviceKind::Integrated : DeviceKind::Discrete;
  info.plane_size = get(hipDeviceAttributeWarpSize);
  info.cache_size = get(hipDeviceAttributeL2CacheSize);
  info.multiprocessor_count = get(hipDeviceAttributeMultiprocessorCount);
  info.max_units_per_cube = get(hipDeviceAttributeMaxThreadsPerBlock);
  info.max_shared_memory_size = get(hipDeviceAttributeMaxSharedMemoryPerBlock);
  // The hardware counts units along an axis, not cubes, and in 32 bits.
  info.max_cube_count = {static_cast<std::uint32_t>(UINT32_MAX / info.max_units_per_cube), 65535,
                         65535};

  figures.architecture = 10 * get(hipDeviceAttributeComputeCapabilityMajor) +
                         get(hipDeviceAttributeComputeCapabilityMinor);
  figures.clock_rate = 1e3 * get(hipDeviceAttributeClockRate);
  figures.memory_bandwidth =
      bus_bandwidth(get(hipDeviceAttributeMemoryClockRate), get(hipDeviceAttributeMemoryBusWidth));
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

Options read_options(const Parameters& options) {
  sdk::check_option_names(options, {});
  return {};
}

std::vector<DeviceFigures> Driver::start() const {
  int count = 0;
  const Result result = get_device_count.unchecked(&count);
  if (result != hipSuccess || count == 0) {
    throw Error(ErrorCode::Unavailable,
                std::string{"the ROCm runtime finds no device ("} + error_name(result) + ")");
  }
  std::vector<DeviceFigures> devices;
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    if (has_code_for(*this, ordinal)) devices.push_back(describe(*this, ordinal));
  }
  if (devices.empty()) {
    throw Error(ErrorCode::Unavailable,
                "no device loads the plugin's code, which is built for " CUBEDOCK_HIP_TARGETS);
  }
  return devices;
}

void Driver::fail(const char* call, Result result) const {
  throw Error(code_of(result), std::string{call} + " failed: " + error_name(result));
}

// A failure here makes the call that follows fail too, and that one reports it.
Context::Scope::Scope(const Context& context) noexcept
    : context_(context), previous_(context.ordinal_) {
  static_cast<void>(context.driver.get_device.unchecked(&previous_));
  static_cast<void>(context.driver.set_device.unchecked(context.ordinal_));
}

Context::Scope::~Scope() {
  if (previous_ == context_.ordinal_) return;
  static_cast<void>(context_.driver.set_device.unchecked(previous_));
}

FunctionHandle Context::find_function(ModuleHandle module, const std::string& name,
                                      const DeviceFigures& /*figures*/) const {
  const Scope scope{*this};
  FunctionHandle function = nullptr;
  driver.get_function(&function, module, name.c_str());
  return function;
}

void Context::launch(FunctionHandle function, const Launch& shape, const DeviceFigures& figures,
                     StreamHandle stream, void** arguments) const {
  const CubeCount cubes = CubeCountSelection{shape.cubes, figures.info.max_cube_count};
  const Scope scope{*this};
  driver.launch(function, cubes.x, cubes.y, cubes.z, shape.units, 1, 1, shape.shared_memory_size,
                stream, arguments, nullptr);
}

void Context::copy(std::byte* destination, const std::byte* source, std::uint64_t size,
                   StreamHandle stream) const {
  const Scope scope{*this};
  driver.copy(destination, source, size, hipMemcpyDefault, stream);
}

}  // namespace cubedock::gpu
