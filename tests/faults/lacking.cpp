// Two backends that are cpu with less, so that the core must stand in for it.
//
// `bare` has only modules and a kernel target. `partial` also has a transform that converts no f64,
// and a matmul with no activation. Both take few arguments, and keep kernels from host memory.
#include <cubedock/plugin.h>

#include <dlfcn.h>

#include <filesystem>
#include <mutex>
#include <set>
#include <span>
#include <string_view>

namespace {

constexpr bool is_bare = std::string_view{BACKEND_NAME} == "bare";
constexpr std::uint64_t max_argument_size = 128;

/// cpu's tables.
template <class Table>
Table inner{};

struct HostMemory {
  std::mutex mutex;
  std::set<cubedock_memory*> handles;
};
HostMemory& host_memory = *new HostMemory;

bool is_on_host(cubedock_address address) {
  const std::scoped_lock lock{host_memory.mutex};
  return host_memory.handles.contains(address.memory);
}

cubedock_status refuse(cubedock_error* error, cubedock_status status, const char* message) {
  error->set_message(error, message);
  return status;
}

void restrict_table(cubedock_kernel_target_extension& table) {
  table.max_argument_size = max_argument_size;
}

void restrict_table(cubedock_modules_extension& table) {
  table.launch = [](auto* stream, auto* kernel, auto* launch, auto* error) {
    std::uint64_t size = 0;
    for (const auto& argument : std::span{launch->arguments, launch->argument_count}) {
      const bool is_scalar = argument.kind == CUBEDOCK_ARGUMENT_SCALAR;
      size += is_scalar ? argument.size : 8;
      if (!is_scalar && is_on_host(argument.address)) {
        return refuse(error, CUBEDOCK_INTERNAL, "a kernel was given host memory");
      }
    }
    if (size > max_argument_size) return refuse(error, CUBEDOCK_INTERNAL, "too many arguments");
    return inner<cubedock_modules_extension>.launch(stream, kernel, launch, error);
  };
}

void restrict_table(cubedock_transform_extension& table) {
  table.transform = [](auto* stream, auto* transform, auto* error) {
    const cubedock_strided &to = transform->destination, &from = transform->source;
    if (to.dtype > CUBEDOCK_I32 || from.dtype > CUBEDOCK_I32 || is_on_host(to.address) ||
        is_on_host(from.address)) {
      return refuse(error, CUBEDOCK_INTERNAL, "a transform was given a new type or host memory");
    }
    if ((to.dtype == CUBEDOCK_F64) != (from.dtype == CUBEDOCK_F64)) {
      return refuse(error, CUBEDOCK_UNSUPPORTED, "it converts no f64");
    }
    return inner<cubedock_transform_extension>.transform(stream, transform, error);
  };
}

void restrict_table(cubedock_matmul_extension& table) {
  table.variants = [](auto* device, auto* problem, auto* request, auto add, void* context,
                      auto* error) {
    if (problem->activation != CUBEDOCK_ACTIVATION_NONE) {
      return refuse(error, CUBEDOCK_UNSUPPORTED, "it has no activation");
    }
    return inner<cubedock_matmul_extension>.variants(device, problem, request, add, context, error);
  };
}

template <class Table>
const void* restricted(const void* given) {
  static const Table outer = [&] {
    Table table = inner<Table> = *static_cast<const Table*>(given);
    restrict_table(table);
    return table;
  }();
  return &outer;
}

const void* extension(cubedock_device* device, const char* given_name) {
  const std::string_view name = given_name;
  const void* table = inner<cubedock_plugin>.extension(device, given_name);
  if (table == nullptr) return nullptr;
  if (name == CUBEDOCK_EXTENSION_MODULES) return restricted<cubedock_modules_extension>(table);
  if (name == CUBEDOCK_EXTENSION_KERNEL_TARGET) {
    // Its text lasts only as long as the device that it came from.
    thread_local cubedock_kernel_target_extension target;
    restrict_table(target = *static_cast<const cubedock_kernel_target_extension*>(table));
    return &target;
  }
  if (is_bare) return nullptr;
  if (name == CUBEDOCK_EXTENSION_TRANSFORM) return restricted<cubedock_transform_extension>(table);
  if (name == CUBEDOCK_EXTENSION_MATMUL) return restricted<cubedock_matmul_extension>(table);
  return name == CUBEDOCK_EXTENSION_NATIVE_HANDLES ? table : nullptr;
}

cubedock_plugin restricted_cpu(const cubedock_host* host) {
  Dl_info self{};
  dladdr(&inner<cubedock_plugin>, &self);
  const auto file =
      std::filesystem::path{self.dli_fname}.parent_path() / "../cubedock/cubedock_cpu.so";
  void* entry = dlsym(dlopen(file.c_str(), RTLD_NOW), "cubedock_plugin_entry");
  static const cubedock_plugin& cpu = inner<cubedock_plugin> =
      *reinterpret_cast<decltype(&cubedock_plugin_entry)>(entry)(host);

  cubedock_plugin table = cpu;
  table.name = BACKEND_NAME;
  table.extension = extension;
  table.device_info = [](auto* backend, auto index) -> const cubedock_device_info* {
    thread_local cubedock_device_info info;
    const cubedock_device_info* own = cpu.device_info(backend, index);
    if (own == nullptr) return nullptr;
    info = *own;
    info.host_memory_is_for_copies = 1;
    return &info;
  };
  // With no pointer to device memory, every transfer is staged.
  table.allocate = [](auto* device, auto kind, auto size, auto** memory, void** pointer,
                      auto* error) {
    const cubedock_status status = cpu.allocate(device, kind, size, memory, pointer, error);
    if (kind == CUBEDOCK_MEMORY_DEVICE) *pointer = nullptr;
    const std::scoped_lock lock{host_memory.mutex};
    if (status == CUBEDOCK_OK && kind == CUBEDOCK_MEMORY_HOST) host_memory.handles.insert(*memory);
    return status;
  };
  table.deallocate = [](auto* device, auto* memory) {
    const std::scoped_lock lock{host_memory.mutex};
    host_memory.handles.erase(memory);
    cpu.deallocate(device, memory);
  };
  return table;
}

}  // namespace

const cubedock_plugin* cubedock_plugin_entry(const cubedock_host* host) {
  static const cubedock_plugin table = restricted_cpu(host);
  return &table;
}
