#include "target.hpp"

#include "loader/discovery.hpp"

#include <cubedock/runtime.hpp>

#include <dlfcn.h>

#include <algorithm>
#include <charconv>

namespace cubedock::conform {
namespace {

/// This program has its own copy of the loader, which would look beside the program.
std::filesystem::path core_folder() {
  Dl_info symbol{};
  dladdr(version().data(), &symbol);
  return std::filesystem::weakly_canonical(symbol.dli_fname).parent_path();
}

detail::Plugin load_file(const Request& request) {
  try {
    return detail::load_plugin(std::filesystem::absolute(request.file),
                               detail::Log{request.config.log});
  } catch (const Error& error) {
    throw Failure{error.what(),
                  "A plugin loads, has this major version and a valid name, and "
                  "fills every required slot."};
  }
}

detail::Plugin load_named(const Config& config, const std::string& name) {
  const detail::Discovery found =
      detail::discover_plugins(config.plugins.search_paths, detail::Log{config.log}, core_folder());
  for (const detail::Plugin& plugin : found.plugins) {
    if (plugin.table.name == name) return plugin;
  }
  // The runtime's error lists the folders, the near names and the files that were not used.
  static_cast<void>(Runtime{config}.device(name));
  throw Error(ErrorCode::Unavailable, "unknown backend '" + name + "'");
}

std::optional<std::uint64_t> index_in(const Request& request, std::string_view id) {
  const std::size_t colon = id.find(':');
  if (colon == std::string_view::npos) return std::nullopt;
  std::uint64_t index = 0;
  const char* const end = id.data() + id.size();
  const auto [stop, error] = std::from_chars(id.data() + colon + 1, end, index);
  if (error == std::errc{} && stop == end) return index;
  // The runtime finds an installed plugin's device by a part of its name.
  if (request.file.empty()) return index_in(request, Runtime{request.config}.device(id).id());
  throw Error(ErrorCode::InvalidArgument,
              fmt::format("'{}' is not a device of a file: write BACKEND or BACKEND:INDEX", id));
}

}  // namespace

Target find_target(const Request& request) try {
  const Config& config = request.config;
  const bool is_named = !request.file.empty() || !request.device.empty();
  const std::string id = is_named ? request.device : Runtime{config}.device().id();
  const std::string name = id.substr(0, id.find(':'));
  const auto [file, table] = request.file.empty() ? load_named(config, name) : load_file(request);
  if (!id.empty() && name != table.name) {
    throw Error(ErrorCode::InvalidArgument,
                fmt::format("{} holds the backend {}, not {}", request.file, table.name, name));
  }

  Target target{file, table, {}, index_in(request, id), config.log.level};
  const auto own = std::ranges::find(config.backends, table.name, &BackendConfig::name);
  if (own != config.backends.end()) {
    target.options = own->options;
    if (own->log) target.log_level = own->log->level;
  }
  return target;
} catch (const Error& error) {
  throw Refusal{error.code(), error.what()};
}

}  // namespace cubedock::conform
