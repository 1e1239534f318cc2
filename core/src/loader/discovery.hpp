#pragma once

#include "loader/plugin_file.hpp"
#include "support/log.hpp"

#include <cubedock/runtime.hpp>

#include <filesystem>
#include <string_view>
#include <vector>

namespace cubedock::detail {

struct Discovery {
  std::vector<std::filesystem::path> searched;
  std::vector<Plugin> plugins;  ///< One for each name, the highest priority first.
  std::vector<PluginReport> rejected;

  /// The file that did not load and that is named for this backend, as `cubedock_NAME.so` or
  /// `NAME.so` is. Null if there is none.
  [[nodiscard]] const PluginReport* failed_file_of(std::string_view backend) const;
};

/// Loads every `.so` in `search_paths`, `CUBEDOCK_PLUGIN_PATH` and the folder `cubedock` beside the
/// core library, in that order. A path may also name one file.
[[nodiscard]] Discovery discover_plugins(
    std::vector<std::filesystem::path> search_paths, const Log& log,
    const std::filesystem::path& core_folder = library_folder());

}  // namespace cubedock::detail
