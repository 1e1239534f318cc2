#include "loader/discovery.hpp"

#include <algorithm>
#include <cstdlib>
#include <functional>
#include <set>
#include <sstream>
#include <string>
#include <utility>

namespace cubedock::detail {
namespace {

namespace fs = std::filesystem;

void append_environment_paths(std::vector<fs::path>& paths) {
  const char* variable = std::getenv("CUBEDOCK_PLUGIN_PATH");
  std::istringstream list{variable != nullptr ? variable : ""};
  for (std::string path; std::getline(list, path, ':');) paths.emplace_back(path);
}

std::set<fs::path> candidates_in(const fs::path& path) {
  if (fs::is_regular_file(path)) return {path};
  std::set<fs::path> files;
  for (const fs::directory_entry& entry : fs::directory_iterator{path}) {
    if (entry.path().extension() == ".so") files.insert(entry.path());
  }
  return files;
}

void consider(const fs::path& file, Discovery& found, const Log& log) {
  try {
    Plugin plugin = load_plugin(file, log);
    const std::string name = plugin.table.name;
    const auto earlier = std::ranges::find(found.plugins, name,
                                           [](const Plugin& other) { return other.table.name; });
    if (earlier == found.plugins.end()) {
      found.plugins.push_back(std::move(plugin));
    } else if (!fs::equivalent(earlier->path, file)) {
      found.rejected.push_back({name, file, plugin.table.version, PluginStatus::Shadowed,
                                earlier->path.string() + " comes first and has the same name"});
    }
  } catch (const Error& error) {
    found.rejected.push_back({file.filename(), file, "", PluginStatus::Failed, error.what()});
  }
}

}  // namespace

const PluginReport* Discovery::failed_file_of(std::string_view backend) const {
  const auto report = std::ranges::find_if(rejected, [&](const PluginReport& other) {
    const std::string file = '_' + other.name;
    return other.status == PluginStatus::Failed && file.ends_with(fmt::format("_{}.so", backend));
  });
  return report != rejected.end() ? &*report : nullptr;
}

Discovery discover_plugins(std::vector<fs::path> search_paths, const Log& log,
                           const fs::path& core_folder) {
  append_environment_paths(search_paths);
  search_paths.push_back(core_folder / "cubedock");

  Discovery found;
  for (const fs::path& given : search_paths) {
    if (given.empty()) continue;  // To a shell that means the current directory; never here.
    const fs::path path = fs::absolute(given);
    if (std::ranges::count(found.searched, path) != 0) continue;
    found.searched.push_back(path);
    try {
      for (const fs::path& file : candidates_in(path)) consider(file, found, log);
    } catch (const fs::filesystem_error& error) {
      found.rejected.push_back({path.filename(), path, "", PluginStatus::Failed,
                                "cannot read the folder: " + error.code().message()});
    }
  }
  for (const PluginReport& report : found.rejected) {
    log(LogLevel::Info, "not using {}: {}", report.path.string(), report.reason);
  }
  std::ranges::stable_sort(found.plugins, std::greater{},
                           [](const Plugin& plugin) { return plugin.table.priority; });
  return found;
}

}  // namespace cubedock::detail
