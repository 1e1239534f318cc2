// The module itself, its errors, and what leads to a device.
#include "binding.hpp"

#include <nanobind/stl/filesystem.h>

namespace cubedock::python {
namespace {

void translate_error(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    const nb::object exception =
        nb::module_::import_("cubedock._errors")
            .attr("make_error")(static_cast<int>(error.code()), nb::bytes{error.what()});
    PyErr_SetObject(exception.type().ptr(), exception.ptr());
  }
}

Record<"DeviceInfo"> describe_device(const DeviceInfo& info) {
  const CubeCount count = info.max_cube_count;
  const CubeSize size = info.max_cube_size;
  return Record<"DeviceInfo">::of(
      info.name, info.driver, to_string(info.kind), info.plane_size, info.memory_size,
      info.max_allocation_size, info.alignment, info.cache_size, info.multiprocessor_count,
      Record<"CubeCount">::of(count.x, count.y, count.z), info.max_units_per_cube,
      info.max_shared_memory_size, Record<"CubeSize">::of(size.x, size.y, size.z));
}

Record<"MemoryCounters"> describe_counters(const MemoryCounters& counters) {
  return Record<"MemoryCounters">::of(
      counters.allocations, counters.bytes_in_use, counters.bytes_padding, counters.bytes_reserved,
      counters.peak_allocations, counters.peak_bytes_in_use, counters.peak_bytes_padding,
      counters.peak_bytes_reserved, counters.largest_free_block, counters.driver_calls);
}

Record<"MemoryUsage"> memory_usage(const Device& device) {
  const MemoryUsage usage = device.memory_usage();
  const auto pools = map_each(usage.pools, [](const PoolUsage& pool) {
    return Record<"PoolUsage">::of(pool.name, describe_counters(pool.counters));
  });
  return Record<"MemoryUsage">::of(describe_counters(usage.total), pools,
                                   describe_counters(usage.staging), usage.limit);
}

auto matmul_kernels(const Device& device) {
  return map_each(device.matmul_kernels(), [](const MatmulKernelInfo& kernel) {
    const auto dtypes = map_each(kernel.dtypes, [](DType dtype) { return to_string(dtype); });
    return Record<"MatmulKernelInfo">::of(kernel.name, kernel.description, dtypes, kernel.params);
  });
}

auto list_devices(const Runtime& runtime, const std::optional<std::string>& backend) {
  const auto devices = (ReleasedGil{}, backend ? runtime.devices(*backend) : runtime.devices());
  return map_each(devices, [](const DeviceDescription& device) {
    return Record<"DeviceDescription">::of(device.id, device.backend, describe_device(device.info));
  });
}

auto list_plugins(const Runtime& runtime) {
  const auto plugins = (ReleasedGil{}, runtime.plugins());
  return map_each(plugins, [](const PluginReport& plugin) {
    return Record<"PluginReport">::of(plugin.name, plugin.path, plugin.version,
                                      to_string(plugin.status), plugin.reason);
  });
}

Graph record(const Device& device, const nb::typed<nb::callable, nb::object(Stream)>& commands) {
  return device.record([&](Stream stream) { commands(std::move(stream)); });
}

}  // namespace

void bind_runtime(nb::module_& module) {
  module.def("version", &version);

  nb::class_<Config>(module, "Config")
      .def_static("load", &Config::load)
      .def_static("parse", &Config::parse)
      .def_static("load_default", &Config::load_default)
      .def_static("default_path", &Config::default_path)
      .def("to_yaml", &Config::to_yaml);

  nb::class_<Device>(module, "Device")
      .def("id", &Device::id)
      .def("backend", &Device::backend)
      .def("info", [](const Device& device) { return describe_device(device.info()); })
      .def("extensions", &Device::extensions)
      .def("matmul_kernels", &matmul_kernels)
      .def("code_formats", &Device::code_formats)
      .def("create_stream", &Device::create_stream, without_gil)
      .def("record", &record)
      .def("synchronize", &Device::synchronize, without_gil)
      .def("memory_usage", &memory_usage)
      .def("trim", &Device::trim, without_gil);

  nb::class_<DeviceCloser>(module, "DeviceCloser").def(nb::init<Device>());

  nb::class_<Runtime>(module, "Runtime")
      .def(nb::init<Config>())
      .def("best_device", nb::overload_cast<>(&Runtime::device, nb::const_), without_gil)
      .def("device", nb::overload_cast<std::string_view>(&Runtime::device, nb::const_), without_gil)
      .def("devices", &list_devices, "backend"_a.none())
      .def("plugins", &list_plugins);
}

}  // namespace cubedock::python

NB_MODULE(_native, module) {
  using namespace cubedock::python;
  nb::set_leak_warnings(false);  // `abandon_owners` leaks on purpose.
  nb::register_exception_translator(&translate_error);
  nb::module_::import_("atexit").attr("register")(nb::cpp_function([] {
    abandon_owners();
    DeviceCloser::note_exit();
  }));
  bind_runtime(module);
  bind_memory(module);
  bind_compute(module);
  bind_creation(module);
  bind_formulas(module);
  bind_index(module);
  bind_interop(module);
  bind_exchange(module);
  bind_guest(module);
  bind_lang(module);
  bind_lang_kernel(module);
  bind_random(module);
  bind_rope(module);
  bind_quantized(module);
  bind_attention(module);
  bind_scan(module);
}
