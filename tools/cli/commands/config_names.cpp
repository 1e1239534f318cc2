#include "commands/config_names.hpp"

#include "commands/commands.hpp"
#include "io/text.hpp"
#include "support/text.hpp"

#include <algorithm>
#include <cstdio>

namespace cubedock::tool {
namespace {

void check_backend(const Runtime& runtime, const std::string& name, std::string_view where) {
  // One config serves many machines, so the project's own backends need not be installed.
  std::vector<std::string> known{"cpu", "cuda", "hip", "vulkan"};
  if (std::ranges::count(known, name) != 0) return;
  for (const PluginReport& plugin : runtime.plugins()) {
    if (plugin.status == PluginStatus::Failed) continue;
    if (plugin.name == name) return;
    if (std::ranges::count(known, plugin.name) == 0) known.push_back(plugin.name);
  }
  refuse("{}: {}", where, detail::unknown_word("backend", name, known));
}

void check_backends_in(const Runtime& runtime, const auto& section) {
  for (const auto& rule : section.rules) {
    if (rule.when.backend) check_backend(runtime, *rule.when.backend, rule.origin);
  }
}

}  // namespace

std::size_t warn_of_unmatched_backends(const Runtime& runtime, std::string_view device_id) {
  std::size_t count = 0;
  for (const BackendConfig& entry : runtime.config().backends) {
    if (!device_id.empty() && !device_id.starts_with(entry.name + ':')) continue;
    const std::string id = entry.device.empty() ? entry.name : entry.name + ':' + entry.device;
    try {
      static_cast<void>(runtime.device(id));
    } catch (const Error& error) {
      const std::string_view reason = error.what();
      const std::string line =
          fmt::format("cubedock: warning: '{}' in backends gives no device: {}\n", id,
                      reason.substr(0, reason.find('\n')));
      std::fputs(line.c_str(), stderr);
      ++count;
    }
  }
  return count;
}

void check_config_names(const Runtime& runtime, const Device& device) {
  const Config& config = runtime.config();
  check_backends_in(runtime, config.matmul);
  for (const auto& [name, section] : config.operations) check_backends_in(runtime, section);
  for (const BackendConfig& backend : config.backends) {
    check_backend(runtime, backend.name, "backends");
    if (backend.matmul) check_backends_in(runtime, *backend.matmul);
    for (const auto& [name, section] : backend.operations) check_backends_in(runtime, section);
  }
  if (warn_of_unmatched_backends(runtime, device.id()) != 0 &&
      std::ranges::none_of(runtime.devices(), &DeviceDescription::is_listed)) {
    refuse("backends: no entry matches a device");
  }
  check_rules(device);
}

}  // namespace cubedock::tool
