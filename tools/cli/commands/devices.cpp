#include "commands/commands.hpp"
#include "commands/config_names.hpp"
#include "io/json.hpp"
#include "io/text.hpp"

#include <fmt/ranges.h>

namespace cubedock::tool {
namespace {

/// A device, with what it tells only once it is open.
struct Listed : DeviceDescription {
  std::vector<std::string> extensions{}, code_formats{};
  std::string reason{};      ///< Why it does not open.
  bool is_left_out = false;  ///< The config has `backends`, and no entry selects it.
};

Listed inspect(const Runtime& runtime, const DeviceDescription& description) {
  const bool is_left_out = !description.is_listed && !runtime.config().backends.empty();
  try {
    const Device device = runtime.device(description.id);
    return {description, device.extensions(), device.code_formats(), {}, is_left_out};
  } catch (const Error& error) {
    return {description, {}, {}, error.what(), is_left_out};
  }
}

void print_as_json(const std::vector<Listed>& devices, const std::vector<PluginReport>& plugins) {
  Json document{{"version", version()}, {"devices", Json::array()}, {"plugins", Json::array()}};
  for (const Listed& device : devices) {
    const DeviceInfo& info = device.info;
    document["devices"].push_back({{"id", device.id},
                                   {"backend", device.backend},
                                   {"name", info.name},
                                   {"kind", to_string(info.kind)},
                                   {"driver", info.driver},
                                   {"memory_size", info.memory_size},
                                   {"cache_size", info.cache_size},
                                   {"multiprocessor_count", info.multiprocessor_count},
                                   {"plane_size", info.plane_size},
                                   {"extensions", device.extensions},
                                   {"code_formats", device.code_formats},
                                   {"left_out", device.is_left_out},
                                   {"reason", device.reason}});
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

void print_as_text(const std::vector<Listed>& devices, const std::vector<PluginReport>& plugins) {
  fmt::print("Devices, best first\n");
  for (const Listed& device : devices) {
    const DeviceInfo& info = device.info;
    fmt::print("  {:<9} {} ({}{})\n", device.id, info.name, to_string(info.kind),
               info.memory_size == 0 ? "" : ", " + format_size(info.memory_size));
    if (device.is_left_out) fmt::print("{:<12}left out by the config's `backends`\n", "");
    if (!device.reason.empty()) fmt::print("{:<12}{}\n", "", device.reason);
    if (device.code_formats.empty()) continue;
    fmt::print("{:<12}code formats: {}\n", "", fmt::join(device.code_formats, ", "));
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
  const Runtime runtime{without_traces(common.load_config())};
  const std::string named = common.device.empty() ? "" : runtime.device(common.device).id();
  std::vector<Listed> devices;
  for (const DeviceDescription& device : runtime.devices()) {
    if (named.empty() || named == device.id) devices.push_back(inspect(runtime, device));
  }
  (common.json ? print_as_json : print_as_text)(devices, runtime.plugins());
  if (!devices.empty()) warn_of_unmatched_backends(runtime, named);
  // With no device at all, this throws the error that lists the folders searched.
  if (devices.empty()) static_cast<void>(runtime.device());
  return exit_done;
}

}  // namespace cubedock::tool
