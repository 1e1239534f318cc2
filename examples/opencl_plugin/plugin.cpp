// A backend for OpenCL 2.0 or later. It has memory, streams, timing and modules, and names a
// kernel target. The core makes up for the rest: fills, conversions, matmul and graphs.
#include "memory.hpp"
#include "modules.hpp"
#include "stream.hpp"

#include <algorithm>
#include <cstdlib>
#include <iterator>
#include <vector>

namespace opencl {
namespace {

/// Gives nothing where the driver finds nothing, which it reports as an error.
template <class Id, class Function, class... Arguments>
std::vector<Id> list_ids(Function function, Arguments... arguments) {
  cl_uint count = 0;
  if (function(arguments..., 0, nullptr, &count) != CL_SUCCESS || count == 0) return {};
  std::vector<Id> ids(count);
  check(function(arguments..., count, ids.data(), nullptr), "listing devices");
  return ids;
}

bool has_shared_virtual_memory(cl_device_id id) {
  cl_device_svm_capabilities kinds = 0;
  clGetDeviceInfo(id, CL_DEVICE_SVM_CAPABILITIES, sizeof kinds, &kinds, nullptr);
  return kinds != 0;
}

/// PoCL 7.1 repeats a load after a barrier, in place of keeping the value, and so gives wrong
/// results. It has no other switch for that. `cubedock conform` finds it, in kernel_target.barrier.
void mend_pocl() { setenv("POCL_PREGION_VALUE_REMAT", "0", 0); }

DeviceInfo describe(cl_device_id id) {
  const auto get = [id]<class T>(const T&, cl_device_info name) {
    return query<T>(clGetDeviceInfo, id, name);
  };
  const bool is_cpu = (get(cl_device_type{}, CL_DEVICE_TYPE) & CL_DEVICE_TYPE_CPU) != 0;
  const bool is_integrated = get(cl_bool{}, CL_DEVICE_HOST_UNIFIED_MEMORY) != CL_FALSE;
  const std::uint64_t alignment = get(cl_uint{}, CL_DEVICE_MEM_BASE_ADDR_ALIGN) / 8;
  const std::size_t units = get(std::size_t{}, CL_DEVICE_MAX_WORK_GROUP_SIZE);
  std::vector<std::size_t> sides(get(cl_uint{}, CL_DEVICE_MAX_WORK_ITEM_DIMENSIONS));
  OPENCL_CALL(clGetDeviceInfo, id, CL_DEVICE_MAX_WORK_ITEM_SIZES, sides.size() * sizeof sides[0],
              sides.data(), nullptr);
  const auto side = [&](std::size_t axis) { return static_cast<std::uint32_t>(sides.at(axis)); };
  return {.name = get(std::string{}, CL_DEVICE_NAME),
          // The core's caches are kept apart by it.
          .driver =
              get(std::string{}, CL_DEVICE_VERSION) + ", " + get(std::string{}, CL_DRIVER_VERSION),
          .kind = is_cpu          ? DeviceKind::Software
                  : is_integrated ? DeviceKind::Integrated
                                  : DeviceKind::Discrete,
          .memory_size = get(cl_ulong{}, CL_DEVICE_GLOBAL_MEM_SIZE),
          .max_allocation_size = get(cl_ulong{}, CL_DEVICE_MAX_MEM_ALLOC_SIZE),
          .alignment = std::max<std::uint64_t>(alignment, 16),
          .cache_size = get(cl_ulong{}, CL_DEVICE_GLOBAL_MEM_CACHE_SIZE),
          .multiprocessor_count = get(cl_uint{}, CL_DEVICE_MAX_COMPUTE_UNITS),
          // OpenCL tells no limit. These are what GPUs take, and the core spreads larger launches.
          .max_cube_count = {static_cast<std::uint32_t>(INT32_MAX / units), 65535, 65535},
          .max_units_per_cube = units,
          .max_shared_memory_size = get(cl_ulong{}, CL_DEVICE_LOCAL_MEM_SIZE),
          .max_cube_size = {side(0), side(1), side(2)},
          // OpenCL C may rely on it, as by reading a buffer in vectors.
          .argument_alignment = alignment,
          .host_memory_is_for_copies = true};
}

class Device final : public sdk::Device {
 public:
  explicit Device(cl_device_id id) : context_(id) {}

  std::unique_ptr<sdk::Memory> allocate(sdk::MemoryKind kind, std::uint64_t size) override {
    return allocate_memory(context_, kind, size);
  }
  std::unique_ptr<sdk::Stream> create_stream() override {
    return std::make_unique<Stream>(context_);
  }
  std::shared_ptr<sdk::ModuleLoader> create_module_loader() override {
    return std::make_shared<ModuleLoader>(context_);
  }
  [[nodiscard]] sdk::Extensions extensions() const override { return {.timing = true}; }

 private:
  Context context_;
};

class Backend final : public sdk::Backend {
 public:
  /// The option `platform` keeps the platforms whose name holds that text.
  Backend(sdk::Host host, const Parameters& options) {
    sdk::check_option_names(options, {"platform"});
    const auto wanted = options.find("platform");
    for (cl_platform_id platform : list_ids<cl_platform_id>(clGetPlatformIDs)) {
      const auto name = query<std::string>(clGetPlatformInfo, platform, CL_PLATFORM_NAME);
      host.log(LogLevel::Debug, "found the platform " + name);
      if (wanted != options.end() && name.find(wanted->second) == std::string::npos) continue;
      if (name == "Portable Computing Language") mend_pocl();
      std::ranges::copy_if(list_ids<cl_device_id>(clGetDeviceIDs, platform, CL_DEVICE_TYPE_ALL),
                           std::back_inserter(ids_), has_shared_virtual_memory);
    }
    if (ids_.empty()) {
      throw Error(ErrorCode::Unavailable, "OpenCL finds no device with shared virtual memory");
    }
  }

  std::vector<DeviceInfo> devices() override {
    std::vector<DeviceInfo> devices(ids_.size());
    std::ranges::transform(ids_, devices.begin(), describe);
    return devices;
  }
  std::unique_ptr<sdk::Device> open(std::uint64_t index) override {
    return std::make_unique<Device>(ids_.at(index));
  }

 private:
  std::vector<cl_device_id> ids_;
};

}  // namespace
}  // namespace opencl

CUBEDOCK_PLUGIN(opencl::Backend, .name = "opencl", .version = "1.0", .priority = 150)
