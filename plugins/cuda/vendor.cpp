#include "cuda_hip/context.hpp"

#include <cubedock/sdk/parameters.hpp>

#include <algorithm>
#include <array>
#include <bit>

namespace cubedock::gpu {
namespace {

/// A driver serves all toolkits of its major version, but those of CUDA 12 lack some of our calls.
constexpr int least_version = std::max(CUDA_VERSION / 1000 * 1000, 12080);
constexpr const char* least_release = least_version == 12080   ? " (driver 570 or later)"
                                      : least_version == 13000 ? " (driver 580 or later)"
                                                               : "";

ErrorCode code_of(Result result) {
  switch (result) {
    case CUDA_ERROR_OUT_OF_MEMORY: return ErrorCode::OutOfMemory;
    case CUDA_ERROR_NOT_SUPPORTED:
    case CUDA_ERROR_NO_BINARY_FOR_GPU:
    case CUDA_ERROR_UNSUPPORTED_PTX_VERSION: return ErrorCode::Unsupported;
    case CUDA_ERROR_NO_DEVICE:
    case CUDA_ERROR_DEVICE_UNAVAILABLE:
    case CUDA_ERROR_DEINITIALIZED: return ErrorCode::Unavailable;
    case CUDA_ERROR_ASSERT:
    case CUDA_ERROR_ECC_UNCORRECTABLE:
    case CUDA_ERROR_HARDWARE_STACK_ERROR:
    case CUDA_ERROR_ILLEGAL_ADDRESS:
    case CUDA_ERROR_ILLEGAL_INSTRUCTION:
    case CUDA_ERROR_INVALID_ADDRESS_SPACE:
    case CUDA_ERROR_INVALID_PC:
    case CUDA_ERROR_LAUNCH_FAILED:
    case CUDA_ERROR_LAUNCH_TIMEOUT:
    case CUDA_ERROR_MISALIGNED_ADDRESS: return ErrorCode::DeviceLost;
    default: return ErrorCode::Internal;
  }
}

std::string version_text(int version) {
  return "CUDA " + std::to_string(version / 1000) + "." + std::to_string(version % 1000 / 10);
}

DeviceFigures describe_card(const Driver& driver, int ordinal, int version) {
  const auto get = [&](DeviceAttribute which) { return driver.attribute(ordinal, which); };
  DeviceFigures figures = driver.describe(ordinal);
  figures.target = "sm_" + std::to_string(figures.architecture);
  figures.info.driver = version_text(version);
  figures.info.max_cube_count = {get(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X),
                                 get(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y),
                                 get(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z)};
  figures.shared_memory_per_multiprocessor =
      get(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR);
  figures.max_cluster_size = get(CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH) != 0 ? 8 : 1;
  figures.has_dependent_launch = figures.architecture >= 90 && driver.dependent_launch;

  const double f64_ratio = get(CU_DEVICE_ATTRIBUTE_SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO);
  figures.f32_rate = figures.architecture <= 80 ? 64 : 128;
  figures.f64_rate = figures.f32_rate / f64_ratio;
  // The chips with fast f64 are those for data centres, which also have larger tensor cores.
  figures.f16_matrix_rate = f64_ratio > 2 ? 256 : figures.architecture == 80 ? 1024 : 2048;
  return figures;
}

bool wants_dependent_launch(const Parameters& options) {
  sdk::check_option_names(options, {"dependent_launch"});
  return sdk::find_flag(options, "dependent_launch").value_or(true);
}

}  // namespace

Vendor::Vendor(const Parameters& options) : dependent_launch(wants_dependent_launch(options)) {}

const char* Vendor::targets() { return CUBEDOCK_TARGETS; }

// The version is asked first, since an old driver would only be seen to lack some function.
Library Vendor::open_driver() {
  Library driver{"the NVIDIA driver", {"libcuda.so.1"}};
  int version = 0;
  if (driver.find<decltype(cuDriverGetVersion)>("cuDriverGetVersion")(&version) == CUDA_SUCCESS &&
      version < least_version) {
    throw Error(ErrorCode::Unavailable, "the NVIDIA driver supports " + version_text(version) +
                                            ", and the plugin needs " +
                                            version_text(least_version) + least_release);
  }
  return driver;
}

std::vector<DeviceFigures> Driver::start() const {
  int version = 0;
  int count = 0;
  try {
    initialize(0);
    get_version(&version);
    get_device_count(&count);
  } catch (const Error& failure) {
    throw Error(ErrorCode::Unavailable, failure.what());
  }
  if (count == 0) throw Error(ErrorCode::Unavailable, "the NVIDIA driver finds no device");
  std::vector<DeviceFigures> devices;
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    devices.push_back(describe_card(*this, ordinal, version));
  }
  return devices;
}

void Vendor::fail(const char* call, Result result) const {
  const char* name = nullptr;
  const char* text = nullptr;
  const bool known = get_error_name.unchecked(result, &name) == CUDA_SUCCESS &&
                     get_error_text.unchecked(result, &text) == CUDA_SUCCESS;
  const std::string reason =
      known ? std::string{text} + " (" + name + ")" : "error " + std::to_string(result);
  throw Error(code_of(result), std::string{call} + " failed: " + reason);
}

Context::Scope::Scope(const Context& context) noexcept : context_(context) {
  context.driver.get_context.unchecked(&previous_);
  if (previous_ == context.handle_) return;
  if (context.driver.push_context.unchecked(context.handle_) != CUDA_SUCCESS) {
    previous_ = context.handle_;
  }
}

Context::Scope::~Scope() {
  if (previous_ != context_.handle_) context_.driver.pop_context.unchecked(&previous_);
}

Context::Context(const Driver& started, int ordinal) : driver(started), ordinal_(ordinal) {
  driver.retain_context(&handle_, driver.device_at(ordinal));
}

Context::~Context() {
  CUdevice device = 0;
  if (driver.get_device.unchecked(&device, ordinal_) != CUDA_SUCCESS) return;
  driver.release_context.unchecked(device);
}

// Code for a card before sm_90 has no barrier over a cluster, and does not wait for the kernel
// before it, even where the driver compiles it for a later card.
void Context::fit_to_code(DeviceFigures& figures, FunctionHandle function) const {
  const Scope scope{*this};
  figures.code_architecture =
      static_cast<unsigned>(driver.attribute(function, CU_FUNC_ATTRIBUTE_PTX_VERSION));
  if (figures.code_architecture >= 90) return;
  figures.max_cluster_size = 1;
  figures.has_dependent_launch = false;
}

std::uint64_t Context::end_of_allocation(std::uint64_t address) const {
  CUdeviceptr start = 0;
  std::size_t size = 0;
  driver.get_pointer_attribute(&start, CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, address);
  driver.get_pointer_attribute(&size, CU_POINTER_ATTRIBUTE_RANGE_SIZE, address);
  return start + size;
}

bool Context::owns(StreamHandle stream) const {
  const Scope scope{*this};
  CUcontext owner = nullptr;
  driver.get_stream_context(stream, &owner);
  return owner == handle_;
}

NativeDevice Context::native() const {
  return {"cuda", static_cast<std::uint64_t>(ordinal_), handle_};
}

void Context::allow_shared_memory(FunctionHandle function, std::uint64_t size) const {
  driver.set_function_attribute(function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                                static_cast<int>(size));
}

void Context::launch(FunctionHandle function, const Grid& grid, StreamHandle stream,
                     void** arguments) const {
  std::array<CUlaunchAttribute, 2> attributes{};
  unsigned count = 0;
  if (grid.starts_early) {
    attributes[count].id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION;
    attributes[count++].value.programmaticStreamSerializationAllowed = 1;
  }
  if (grid.cluster_size > 1) {
    attributes[count].id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION;
    attributes[count++].value.clusterDim = {grid.cluster_size, 1, 1};
  }
  const CubeCount& cubes = grid.cubes;
  const CubeSize& units = grid.units;
  const CUlaunchConfig config{
      cubes.x, cubes.y,           cubes.z, units.x, units.y, units.z, grid.shared_memory_size,
      stream,  attributes.data(), count};
  const Scope scope{*this};
  driver.launch(&config, function, arguments, nullptr);
}

void Context::copy(std::byte* destination, const std::byte* source, std::uint64_t size,
                   StreamHandle stream) const {
  const Scope scope{*this};
  driver.copy(std::bit_cast<DevicePointer>(destination), std::bit_cast<DevicePointer>(source), size,
              stream);
}

}  // namespace cubedock::gpu
