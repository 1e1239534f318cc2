#include "commands/commands.hpp"
#include "io/json.hpp"
#include "io/text.hpp"

namespace cubedock::tool {
namespace {

void print_as_json(const std::vector<DeviceDescription>& devices,
                   const std::vector<PluginReport>& plugins) {
  Json document{{"version", version()}, {"devices", Json::array()}, {"plugins", Json::array()}};
  for (const auto& [id, backend, info] : devices) {
    document["devices"].push_back({{"id", id},
                                   {"backend", backend},
                                   {"name", info.name},
                                   {"kind", to_string(info.kind)},
                                   {"driver", info.driver},
                                   {"memory_size", info.memory_size},
                                   {"cache_size", info.cache_size},
                                   {"multiprocessor_count", info.multiprocessor_count},
                                   {"plane_size", info.plane_size}});
  }
  for (const PluginReport& plugin : plugins) {
    document["plugins"].push_back({{"name", plugin.name},
                                   {"status", to_string(plugin.status)},
                                   {"reason", plugin.reason},
                                   {"version", plugin.version},
                                   {"path", plugin.path.string()}});
  }
  print_json(document);
}

void print_as_text(const std::vector<DeviceDescription>& devices,
                   const std::vector<PluginReport>& plugins) {
  fmt::print("Devices, best first\n");
  for (const auto& [id, backend, info] : devices) {
    fmt::print("  {:<9} {} ({}, {})\n", id, info.name, to_string(info.kind),
               format_size(info.memory_size));
  }
  fmt::print("{}\nPlugins\n", devices.empty() ? "  none\n" : "");
  for (const PluginReport& plugin : plugins) {
    fmt::print("  {:<9} {:<12} {}\n", plugin.name, to_string(plugin.status), plugin.path.string());
    if (!plugin.reason.empty()) fmt::print("{:<25}{}\n", "", plugin.reason);
  }
  if (plugins.empty()) fmt::print("  none\n");
}

}  // namespace

int run_devices(const CommonFlags& common) {
  const Runtime runtime{common.load_config()};
  std::vector<DeviceDescription> devices = runtime.devices();
  if (!common.device.empty()) {
    const Device named = runtime.device(common.device);
    devices = {{named.id(), named.backend(), named.info()}};
  }
  (common.json ? print_as_json : print_as_text)(devices, runtime.plugins());
  // With no device at all, this throws the error that lists the folders searched.
  if (devices.empty()) static_cast<void>(runtime.device());
  return exit_done;
}

}  // namespace cubedock::tool
