#include "driver.hpp"

#include <cubedock/sdk/parameters.hpp>

#include <array>
#include <bit>

namespace cubedock::gpu {
namespace {

ErrorCode code_of(Result result) {
  switch (result) {
    case CUDA_ERROR_OUT_OF_MEMORY: return ErrorCode::OutOfMemory;
    case CUDA_ERROR_NOT_SUPPORTED:
    case CUDA_ERROR_NO_BINARY_FOR_GPU:
    case CUDA_ERROR_UNSUPPORTED_PTX_VERSION: return ErrorCode::Unsupported;
    case CUDA_ERROR_NO_DEVICE:
    case CUDA_ERROR_DEVICE_UNAVAILABLE:
    case CUDA_ERROR_DEINITIALIZED: return ErrorCode::Unavailable;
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

DeviceFigures describe(const Driver& driver, int ordinal, int version) {
  CUdevice device = 0;
  driver.get_device(&device, ordinal);
  std::array<char, 256> name{};
  driver.get_device_name(name.data(), name.size() - 1, device);
  std::size_t memory_size = 0;
  driver.get_memory_size(&memory_size, device);
  const auto get = [&](CUdevice_attribute which) {
    return static_cast<std::uint32_t>(driver.attribute(device, which));
  };
  const unsigned architecture = 10 * get(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
                                get(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
  const double f32_rate = architecture <= 80 ? 64 : 128;
  const double f64_ratio = get(CU_DEVICE_ATTRIBUTE_SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO);
  // The chips with fast f64 are those for data centres, which also have larger tensor cores.
  const double matrix_rate = f64_ratio > 2 ? 256 : architecture == 80 ? 1024 : 2048;
  return {
      .ordinal = ordinal,
      .info = {.name = name.data(),
               .driver = version_text(version),
               .kind = get(CU_DEVICE_ATTRIBUTE_INTEGRATED) != 0 ? DeviceKind::Integrated
                                                                : DeviceKind::Discrete,
               .plane_size = get(CU_DEVICE_ATTRIBUTE_WARP_SIZE),
               .memory_size = memory_size,
               .cache_size = get(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE),
               .multiprocessor_count = get(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT),
               .max_cube_count = {get(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X),
                                  get(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y),
                                  get(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z)},
               .max_units_per_cube = get(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK),
               .max_shared_memory_size =
                   get(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)},
      .architecture = architecture,
      .clock_rate = 1e3 * get(CU_DEVICE_ATTRIBUTE_CLOCK_RATE),
      .memory_bandwidth = bus_bandwidth(get(CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE),
                                        get(CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH)),
      .shared_memory_per_multiprocessor =
          get(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR),
      .max_cluster_size = get(CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH) != 0 ? 8U : 1U,
      .f32_rate = f32_rate,
      .f64_rate = f32_rate / f64_ratio,
      .f16_matrix_rate = matrix_rate,
  };
}

}  // namespace

Options read_options(const Parameters& options) {
  sdk::check_option_names(options, {"dependent_launch"});
  return {.dependent_launch = sdk::find_flag(options, "dependent_launch").value_or(true)};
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
  if (version / 1000 < CUDA_VERSION / 1000) {
    throw Error(ErrorCode::Unavailable, "the NVIDIA driver supports " + version_text(version) +
                                            ", and the plugin needs " + version_text(CUDA_VERSION));
  }
  if (count == 0) throw Error(ErrorCode::Unavailable, "the NVIDIA driver finds no device");
  std::vector<DeviceFigures> devices;
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    devices.push_back(describe(*this, ordinal, version));
  }
  return devices;
}

int Driver::attribute(CUdevice device, CUdevice_attribute which) const {
  int value = 0;
  get_attribute(&value, which, device);
  return value;
}

void Driver::fail(const char* call, Result result) const {
  const char* name = nullptr;
  const char* text = nullptr;
  const bool known = get_error_name.unchecked(result, &name) == CUDA_SUCCESS &&
                     get_error_text.unchecked(result, &text) == CUDA_SUCCESS;
  const std::string reason =
      known ? std::string{text} + " (" + name + ")" : "error " + std::to_string(result);
  throw Error(code_of(result), std::string{call} + " failed: " + reason);
}

// A failure here makes the call that follows fail too, and that one reports it.
Context::Scope::Scope(const Context& context) noexcept : driver_(context.driver) {
  CUcontext current = nullptr;
  driver_.get_context.unchecked(&current);
  pushed_ = current != context.context_ &&
            driver_.push_context.unchecked(context.context_) == CUDA_SUCCESS;
}

Context::Scope::~Scope() {
  CUcontext popped = nullptr;
  if (pushed_) driver_.pop_context.unchecked(&popped);
}

Context::Context(const Driver& started, int ordinal) : driver(started) {
  driver.get_device(&device_, ordinal);
  driver.retain_context(&context_, device_);
}

Context::~Context() { driver.release_context.unchecked(device_); }

FunctionHandle Context::find_function(ModuleHandle module, const std::string& name,
                                      const DeviceFigures& figures) const {
  const Scope scope{*this};
  FunctionHandle function = nullptr;
  const Result result = driver.get_function.unchecked(&function, module, name.c_str());
  if (result != CUDA_SUCCESS) driver.fail(("loading the kernel " + name).c_str(), result);
  int static_size = 0;
  driver.get_function_attribute(&static_size, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, function);
  driver.set_function_attribute(
      function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
      static_cast<int>(figures.info.max_shared_memory_size) - static_size);
  return function;
}

void Context::launch(FunctionHandle function, const Launch& shape, const DeviceFigures& figures,
                     StreamHandle stream, void** arguments) const {
  std::array<CUlaunchAttribute, 2> attributes{};
  unsigned count = 0;
  if (shape.starts_early && figures.architecture >= 90 && driver.options.dependent_launch) {
    attributes[count].id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION;
    attributes[count++].value.programmaticStreamSerializationAllowed = 1;
  }
  if (shape.cluster_size > 1) {
    attributes[count].id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION;
    attributes[count++].value.clusterDim = {shape.cluster_size, 1, 1};
  }
  const CubeCount cubes = CubeCountSelection{shape.cubes, figures.info.max_cube_count};
  const CUlaunchConfig config{
      cubes.x, cubes.y,           cubes.z, shape.units, 1, 1, shape.shared_memory_size,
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
