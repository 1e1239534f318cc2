#pragma once

#include <cubedock/runtime.hpp>

#include <filesystem>
#include <vector>

namespace cubedock::tool {

/// The files that a command's flags name. An empty path stands for a flag that was not given.
struct FilesInUse {
  std::vector<std::filesystem::path> inputs{};
  std::vector<std::filesystem::path> outputs{};
};

/// Refuses an output that cannot be written, or that leads to any other file of the run. The
/// runtime adds its config's files, its traces and its plugins. Call it before a device is opened.
void check_files(const Runtime& runtime, const FilesInUse& files);

}  // namespace cubedock::tool
