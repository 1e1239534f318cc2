#include "io/output_file.hpp"

#include "io/text.hpp"

#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <fstream>
#include <random>

namespace cubedock::tool {
namespace {

namespace fs = std::filesystem;

void write_in_place(const fs::path& file, std::initializer_list<std::string_view> parts) {
  std::ofstream stream(file, std::ios::binary);
  for (const std::string_view part : parts) stream << part;
  stream.close();
  if (!stream) throw std::system_error(errno, std::generic_category());
}

void replace(const fs::path& file, std::initializer_list<std::string_view> parts) {
  const fs::path draft = file.parent_path() / fmt::format(".cubedock-{:x}", std::random_device{}());
  try {
    write_in_place(draft, parts);
    if (fs::exists(file)) fs::permissions(draft, fs::status(file).permissions());
    fs::rename(draft, file);
  } catch (...) {
    std::error_code ignored;
    fs::remove(draft, ignored);
    throw;
  }
}

}  // namespace

void require_writable(const fs::path& file, std::initializer_list<fs::path> others) {
  if (file.empty()) return;
  const auto resolved = [](const fs::path& path) {
    return fs::weakly_canonical(fs::absolute(path));
  };
  for (const fs::path& other : others) {
    if (!other.empty() && !fs::is_other(other) && !fs::is_other(file) &&
        resolved(other) == resolved(file)) {
      refuse("cannot write {}: this command uses it as another file too", file.string());
    }
  }
  if (fs::is_directory(file)) refuse("cannot write {}: it is a folder", file.string());
  const fs::path judged = fs::exists(file) ? file : fs::absolute(file).parent_path();
  if (access(judged.c_str(), W_OK) != 0) {
    refuse("cannot write {}: {}", file.string(), std::strerror(errno));
  }
}

void write_file(const fs::path& file, std::initializer_list<std::string_view> parts) {
  try {
    // A pipe or a device cannot be replaced, and a link should go on pointing at the result.
    if (fs::exists(file) && !fs::is_regular_file(file)) {
      write_in_place(file, parts);
    } else {
      replace(fs::weakly_canonical(fs::absolute(file)), parts);
    }
  } catch (const std::system_error& error) {
    throw std::runtime_error(
        fmt::format("cannot write {}: {}", file.string(), error.code().message()));
  }
}

}  // namespace cubedock::tool
