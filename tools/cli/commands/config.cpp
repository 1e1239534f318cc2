#include "commands/commands.hpp"
#include "commands/config_names.hpp"
#include "io/json.hpp"
#include "io/text.hpp"

#include <filesystem>

namespace cubedock::tool {
namespace {

struct LoadedConfig {
  std::optional<std::string> file{};  ///< None for the defaults.
  Config config{};
};

LoadedConfig load(const CommonFlags& common, const std::string& argument) {
  if (!argument.empty() && !common.config.empty()) {
    refuse("name the file either as the argument or with --config");
  }
  LoadedConfig loaded;
  if (!argument.empty() || !common.config.empty()) {
    loaded.file = argument.empty() ? common.config : argument;
  } else if (const auto path = Config::default_path()) {
    loaded.file = path->string();
  }
  if (loaded.file) loaded.config = Config::load(*loaded.file);
  // Only a plugin can judge its options and the kernels that rules name.
  if (!common.device.empty()) {
    const Runtime runtime{without_traces(loaded.config)};
    check_config_names(runtime, runtime.device(common.device));
  }
  return loaded;
}

void check_folder(std::string_view setting, const std::filesystem::path& file) {
  if (file.has_parent_path() && !std::filesystem::is_directory(file.parent_path())) {
    refuse("{}: cannot create {}: its folder does not exist", setting, file.string());
  }
}

void check_trace_folders(const Config& config) {
  check_folder("memory.trace", config.memory.trace);
  check_folder("log.timeline", config.log.timeline);
  for (const BackendConfig& backend : config.backends) {
    if (backend.memory) check_folder("memory.trace", backend.memory->trace);
    if (backend.log) check_folder("log.timeline", backend.log->timeline);
  }
}

}  // namespace

int run_config_check(const CommonFlags& common, const std::string& file) {
  const LoadedConfig loaded = load(common, file);
  check_trace_folders(loaded.config);
  if (common.json) {
    print_json({{"path", or_null(loaded.file)}, {"valid", true}});
  } else if (loaded.file) {
    fmt::print("{} is valid\n", *loaded.file);
  } else {
    fmt::print("There is no config file, so the defaults apply\n");
  }
  return exit_done;
}

int run_config_show(const CommonFlags& common, const std::string& file) {
  const LoadedConfig loaded = load(common, file);
  if (common.json) {
    print_json({{"path", or_null(loaded.file)}, {"yaml", loaded.config.to_yaml()}});
  } else {
    fmt::print("{}", loaded.config.to_yaml());
  }
  return exit_done;
}

}  // namespace cubedock::tool
