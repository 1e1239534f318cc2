// The backend `wrapper`: cpu, with calls that fail on demand. It also has what cpu lacks, so that
// every slot is there: native streams, which are cpu's own, and the source format "nothing".
#include "faults.hpp"

#include <cubedock/plugin.h>

#include <dlfcn.h>

#include <filesystem>
#include <map>
#include <string_view>
#include <tuple>
#include <type_traits>

namespace {

using cubedock::test::Faults;

// C slots carry no context, so one backend's faults are in force at a time.
Faults no_faults;
Faults* faults = &no_faults;

/// cpu's tables, and this plugin's.
template <class Table>
Table inner{};
template <class Table>
Table outer{};

const cubedock_plugin& cpu = inner<cubedock_plugin>;
cubedock_error unheard{sizeof unheard, [](cubedock_error*, const char*) {}};

/// A device that is really lost runs nothing more, and the host counts on that.
void finish_all_work() {
  for (cubedock_stream* stream : faults->streams) {
    cubedock_fence* fence = nullptr;
    cpu.create_fence(stream, &fence, &unheard);
    cpu.wait_for_fence(fence, &unheard);
    cpu.destroy_fence(fence);
  }
}

bool is_to_fail(const char* slot) {
  const std::scoped_lock lock{faults->mutex};
  const bool is_lost = faults->status == CUBEDOCK_DEVICE_LOST;
  const bool is_due = ++faults->calls[slot] == faults->failing_call && slot == faults->failing_slot;
  if (!is_due) return is_lost && faults->has_failed;
  faults->has_failed = true;
  if (is_lost) finish_all_work();
  return true;
}

template <class Argument>
constexpr bool gives_object =
    std::is_pointer_v<std::remove_pointer_t<Argument>> && !std::is_same_v<Argument, void**>;

std::set<std::string> hooked_slots;

template <auto Member, class Table, class... Arguments>
void hook(const char* name, cubedock_status (*Table::*)(Arguments...)) {
  static const char* const slot = name;
  static const auto call = outer<Table>.*Member;
  hooked_slots.insert(slot);
  outer<Table>.*Member = [](Arguments... arguments) {
    if (is_to_fail(slot)) {
      cubedock_error* error = std::get<cubedock_error*>(std::tuple{arguments...});
      error->set_message(error, "the injected fault");
      return faults->status;
    }
    const cubedock_status status = call(arguments...);
    if (status == CUBEDOCK_OK && (gives_object<Arguments> || ...)) ++faults->live_objects;
    return status;
  };
}

template <auto Member, class Table, class... Arguments>
void hook(const char*, void (*Table::*)(Arguments...)) {
  static const auto destroy = outer<Table>.*Member;
  outer<Table>.*Member = [](Arguments... arguments) {
    destroy(arguments...);
    --faults->live_objects;
  };
}

#define HOOK(member) hook<&Table::member>(#member, &Table::member)

cubedock_status share(cubedock_stream* stream, cubedock_stream** result) {
  const std::scoped_lock lock{faults->mutex};
  faults->streams.insert(*result = stream);
  return CUBEDOCK_OK;
}

void add_native_streams() {
  auto& plugin = outer<cubedock_plugin>;
  plugin.create_stream = [](auto* device, auto** stream, auto* error) {
    const cubedock_status status = cpu.create_stream(device, stream, error);
    return status == CUBEDOCK_OK ? share(*stream, stream) : status;
  };
  plugin.destroy_stream = [](auto* stream) {
    std::unique_lock lock{faults->mutex};
    faults->streams.extract(stream);
    if (faults->streams.contains(stream)) return;
    lock.unlock();
    cpu.destroy_stream(stream);
  };
}

void complete(cubedock_native_handles_extension& table) {
  table.device = [](auto*) {
    static const cubedock_native_device device{sizeof device, "wrapper", 0, {}, {}, {}, 0};
    return &device;
  };
  table.stream = [](auto* stream, void** native, auto*) -> cubedock_status {
    *native = stream;
    return CUBEDOCK_OK;
  };
  table.wrap_stream = [](auto*, void* native, auto** stream, auto*) {
    return share(static_cast<cubedock_stream*>(native), stream);
  };
  using Table = cubedock_native_handles_extension;
  HOOK(stream), HOOK(wrap_memory), HOOK(wrap_stream);
}

void complete(cubedock_modules_extension& table) {
  using Table = cubedock_modules_extension;
  table.format = [](auto* device, auto index) {
    static const cubedock_code_format nothing{sizeof nothing, "nothing", 1, nullptr};
    return index == 0 ? &nothing : inner<Table>.format(device, index - 1);
  };
  table.compile = [](auto*, auto* source, auto give, void* context, auto*) -> cubedock_status {
    give(context, source);
    return CUBEDOCK_OK;
  };
  table.load = [](auto* device, auto* given, auto** module, auto* error) {
    const cubedock_callable nothing{nullptr, [](void*, auto*, auto*) { return cubedock_status{}; }};
    cubedock_code code = *given;
    if (code.format == std::string_view{"nothing"}) {
      code.format = "callable";
      code.content = &nothing;
      code.size = sizeof nothing;
    }
    return inner<Table>.load(device, &code, module, error);
  };
  HOOK(compile), HOOK(load), HOOK(unload), HOOK(create_kernel), HOOK(destroy_kernel), HOOK(launch);
}

void complete(cubedock_virtual_memory_extension&) {
  using Table = cubedock_virtual_memory_extension;
  HOOK(reserve), HOOK(commit), HOOK(decommit);
}

void complete(cubedock_transform_extension&) {
  using Table = cubedock_transform_extension;
  HOOK(transform);
}

void complete(cubedock_timing_extension&) {
  using Table = cubedock_timing_extension;
  HOOK(create_timestamp), HOOK(destroy_timestamp), HOOK(seconds_between);
}

void complete(cubedock_graphs_extension&) {
  using Table = cubedock_graphs_extension;
  HOOK(create_recorder), HOOK(finish_recording), HOOK(replay), HOOK(destroy_graph);
}

void complete(cubedock_matmul_extension&) {
  using Table = cubedock_matmul_extension;
  HOOK(variants), HOOK(create_plan), HOOK(destroy_plan), HOOK(run);
}

template <class Table>
const void* wrapped(const void* table) {
  if (outer<Table>.struct_size == 0)
    complete(outer<Table> = inner<Table> = *static_cast<const Table*>(table));
  faults->slots = hooked_slots;
  return &outer<Table>;
}

const void* extension(cubedock_device* device, const char* name) {
  const std::map<std::string_view, const void* (*)(const void*)> known{
      {CUBEDOCK_EXTENSION_VIRTUAL_MEMORY, wrapped<cubedock_virtual_memory_extension>},
      {CUBEDOCK_EXTENSION_TRANSFORM, wrapped<cubedock_transform_extension>},
      {CUBEDOCK_EXTENSION_TIMING, wrapped<cubedock_timing_extension>},
      {CUBEDOCK_EXTENSION_GRAPHS, wrapped<cubedock_graphs_extension>},
      {CUBEDOCK_EXTENSION_MATMUL, wrapped<cubedock_matmul_extension>},
      {CUBEDOCK_EXTENSION_MODULES, wrapped<cubedock_modules_extension>},
      {CUBEDOCK_EXTENSION_NATIVE_HANDLES, wrapped<cubedock_native_handles_extension>}};
  const void* table = cpu.extension(device, name);
  return table != nullptr && known.contains(name) ? known.at(name)(table) : table;
}

const cubedock_plugin& load_cpu(const cubedock_host* host) {
  Dl_info self{};
  dladdr(&unheard, &self);
  const auto file =
      std::filesystem::path{self.dli_fname}.parent_path() / "../cubedock/cubedock_cpu.so";
  void* entry = dlsym(dlopen(file.c_str(), RTLD_NOW), "cubedock_plugin_entry");
  return *reinterpret_cast<decltype(&cubedock_plugin_entry)>(entry)(host);
}

}  // namespace

const cubedock_plugin* cubedock_plugin_entry(const cubedock_host* host) {
  using Table = cubedock_plugin;
  Table& table = outer<Table>;
  if (table.struct_size != 0) return &table;
  table = inner<Table> = load_cpu(host);
  table.name = "wrapper";
  table.extension = extension;
  add_native_streams();
  HOOK(start), HOOK(stop), HOOK(open_device), HOOK(close_device), HOOK(allocate), HOOK(deallocate);
  HOOK(create_stream), HOOK(destroy_stream), HOOK(copy), HOOK(stream_wait);
  HOOK(create_fence), HOOK(destroy_fence), HOOK(query_fence), HOOK(wait_for_fence);

  static const auto start = table.start;
  table.start = [](auto* services, auto* options, auto count, auto** backend, auto* error) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    if (count != 0) faults = reinterpret_cast<Faults*>(std::stoull(options->value));
    return start(services, nullptr, 0, backend, error);
  };
  return &table;
}
