#include "io/files_in_use.hpp"

#include "io/text.hpp"
#include "support/paths.hpp"

#include <fcntl.h>
#include <link.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

namespace cubedock::tool {
namespace {

namespace fs = std::filesystem;
using Paths = std::vector<fs::path>;

/// The command, its libraries and the plugins.
Paths loaded_code() {
  Paths files{"/proc/self/exe"};
  dl_iterate_phdr(
      [](dl_phdr_info* library, std::size_t, void* found) {
        static_cast<Paths*>(found)->emplace_back(library->dlpi_name);
        return 0;
      },
      &files);
  return files;
}

Paths traces_of(const Config& config) {
  Paths files{config.memory.trace, config.log.timeline};
  for (const BackendConfig& backend : config.backends) {
    if (backend.memory) files.push_back(backend.memory->trace);
    if (backend.log) files.push_back(backend.log->timeline);
  }
  return files;
}

void require_apart(const fs::path& output, const Paths& others, std::string_view role) {
  if (std::ranges::any_of(others, [&](auto& other) { return detail::same_file(output, other); })) {
    refuse("cannot write {}: this command uses it as another file too, {}", output.string(), role);
  }
}

void require_writable(const fs::path& file) {
  if (detail::names_redirected_stream(file)) {
    refuse("cannot write {}: this command's own text is redirected to it", file.string());
  }
  if (const std::optional<int> descriptor = detail::descriptor_behind(file)) {
    if ((fcntl(*descriptor, F_GETFL) & O_ACCMODE) != O_RDONLY) return;
    refuse("cannot write {}: it is open for reading only", file.string());
  }
  if (fs::is_directory(file)) refuse("cannot write {}: it is a folder", file.string());
  const fs::path judged = fs::exists(file) ? file : detail::destination_of(file).parent_path();
  if (access(judged.c_str(), W_OK) != 0) {
    refuse("cannot write {}: {}", file.string(), std::strerror(errno));
  }
}

}  // namespace

void check_files(const Runtime& runtime, const FilesInUse& files) {
  const Paths traces = traces_of(runtime.config()), code = loaded_code();
  for (const fs::path& trace : traces) require_apart(trace, files.inputs, "an input");
  Paths earlier;
  for (const fs::path& output : files.outputs) {
    if (output.empty()) continue;
    require_apart(output, files.inputs, "an input");
    require_apart(output, runtime.config().files, "a part of the config");
    require_apart(output, code, "a part of the program");
    require_apart(output, traces, "the config's memory.trace or log.timeline");
    require_apart(output, earlier, "another output");
    require_writable(output);
    earlier.push_back(output);
  }
}

}  // namespace cubedock::tool
