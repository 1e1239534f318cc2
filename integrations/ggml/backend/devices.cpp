// The library's entry point, and the devices that it offers to ggml.
#include "backend/interface.hpp"

#include <cubedock/runtime.hpp>

#include <deque>

namespace cubedock::ggml {
namespace {

/// From so many tokens on, it pays to bring a card the weights that were left on the host.
constexpr std::int64_t tokens_to_offload = 32;

struct Offered {
  Offered(const Runtime& source, DeviceDescription described)
      : runtime(source), description(std::move(described)) {}

  const Runtime& runtime;
  DeviceDescription description;
  std::string name, summary;
  enum ggml_backend_dev_type type = GGML_BACKEND_DEVICE_TYPE_GPU;
  ggml_backend_device handle{};
  ggml_backend_buffer_type buffer_type{}, host_buffer_type{};
  std::once_flag opening;
  std::unique_ptr<Accelerator> accelerator;
};

Offered& offered(ggml_backend_dev_t device) { return *static_cast<Offered*>(device->context); }

bool is_processor(ggml_backend_dev_t device) {
  return offered(device).description.info.kind == DeviceKind::Cpu;
}

void get_memory(ggml_backend_dev_t device, std::size_t* free, std::size_t* total) {
  const Accelerator* accelerator = accelerator_of(device);
  const MemoryUsage usage =
      accelerator != nullptr ? accelerator->device.memory_usage() : MemoryUsage{};
  *total = usage.limit;
  *free = usage.limit - std::min(usage.limit, usage.total.bytes_in_use + usage.total.bytes_padding);
}

ggml_backend_device_i device_functions() {
  using Handle = ggml_backend_dev_t;
  ggml_backend_device_i table{};
  table.get_name = [](Handle device) { return offered(device).name.c_str(); };
  table.get_description = [](Handle device) { return offered(device).summary.c_str(); };
  table.get_memory = get_memory;
  table.get_type = [](Handle device) { return offered(device).type; };
  table.get_props = [](Handle device, ggml_backend_dev_props* properties) {
    *properties = {};
    properties->name = offered(device).name.c_str();
    properties->description = offered(device).summary.c_str();
    properties->type = offered(device).type;
    properties->caps.async = true;
    properties->caps.host_buffer = !is_processor(device);
#if GGML_BACKEND_API_VERSION >= 3
    properties->caps.mmap_support = true;
#endif
    get_memory(device, &properties->memory_free, &properties->memory_total);
  };
  table.init_backend = [](Handle device, const char*) { return new_backend(device); };
  table.get_buffer_type = [](Handle device) { return &offered(device).buffer_type; };
  table.get_host_buffer_type = [](Handle device) {
    return is_processor(device) ? nullptr : &offered(device).host_buffer_type;
  };
  table.supports_op = [](Handle device, Node node) {
    const Accelerator* accelerator = accelerator_of(device);
    return accelerator != nullptr && accelerator->supports(node);
  };
  table.supports_buft = [](Handle device, ggml_backend_buffer_type_t type) {
    return type == &offered(device).buffer_type;
  };
  table.offload_op = [](Handle device, Node node) {
    if (is_processor(device) || node->op == GGML_OP_GET_ROWS) return false;
    return node->ne[node->op == GGML_OP_MUL_MAT_ID ? 2 : 1] >= tokens_to_offload;
  };
  return table;
}

/// The default device, and then the others that the config allows.
std::vector<DeviceDescription> allowed_devices(const Runtime& runtime, const Device& first) {
  std::vector<DeviceDescription> all{{first.id(), first.backend(), first.info(), true}};
  const std::vector<BackendConfig>& listed = runtime.config().backends;
  const auto add = [&](const std::vector<DeviceDescription>& found) {
    for (const DeviceDescription& other : found) {
      const bool is_new = std::ranges::count(all, other.id, &DeviceDescription::id) == 0;
      if (is_new && (other.is_listed || listed.empty())) all.push_back(other);
    }
  };
  if (listed.empty()) add(runtime.devices());
  for (const BackendConfig& backend : listed) {
    try {
      add(runtime.devices(backend.name));
    } catch (const Error& error) {
      GGML_LOG_DEBUG("cubedock: %s\n", error.what());
    }
  }
  return all;
}

class Registry {
 public:
  Registry() {
    handle.api_version = GGML_BACKEND_API_VERSION;
    handle.context = this;
    handle.iface.get_name = [](ggml_backend_reg_t) { return "cubedock"; };
    handle.iface.get_device_count = [](ggml_backend_reg_t own) { return of(own).devices_.size(); };
    handle.iface.get_device = [](ggml_backend_reg_t own, std::size_t index) {
      return &of(own).devices_[index].handle;
    };
    try {
      const Device& first = first_.emplace(runtime_.emplace().device());
      for (DeviceDescription& description : allowed_devices(*runtime_, first))
        offer(*runtime_, first, std::move(description));
    } catch (const std::exception& error) {
      GGML_LOG_ERROR("cubedock: there is no device: %s\n", error.what());
    }
  }

  ggml_backend_reg handle{};

 private:
  static Registry& of(ggml_backend_reg_t own) { return *static_cast<Registry*>(own->context); }

  void offer(const Runtime& runtime, const Device& first, DeviceDescription description) {
    Offered& device = devices_.emplace_back(runtime, std::move(description));
    const auto& [id, backend, info, is_listed] = device.description;
    device.name = "CUBEDOCK" + std::to_string(devices_.size() - 1);
    device.summary = id + ", " + info.name;
    // Unless told otherwise, llama.cpp spreads a model over all that have the type GPU. The same
    // card under another backend, or the processor beside a card, must not be among them.
    if (backend != first.backend() || info.kind != first.info().kind)
      device.type = GGML_BACKEND_DEVICE_TYPE_IGPU;
    device.handle = {device_functions(), &handle, &device};
    device.buffer_type = buffer_type_for(&device.handle);
    device.host_buffer_type = host_buffer_type_for(&device.handle);
  }

  std::optional<Runtime> runtime_;
  std::optional<Device> first_;  ///< It has been opened, and so stays open.
  std::deque<Offered> devices_;
};

}  // namespace

Accelerator* accelerator_of(ggml_backend_dev_t device) {
  Offered& own = offered(device);
  std::call_once(own.opening, [&] {
    try {
      own.accelerator = std::make_unique<Accelerator>(own.runtime.device(own.description.id));
    } catch (const std::exception& error) {
      GGML_LOG_ERROR("cubedock: %s does not open: %s\n", own.name.c_str(), error.what());
    }
  });
  return own.accelerator.get();
}

}  // namespace cubedock::ggml

extern "C" [[gnu::visibility("default")]] ggml_backend_reg_t ggml_backend_init() {
  // It is never destroyed, since a program may free its model in a static destructor.
  static auto* const registry = new cubedock::ggml::Registry;
  return &registry->handle;
}
