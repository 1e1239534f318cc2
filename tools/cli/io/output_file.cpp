#include "io/output_file.hpp"

#include "support/open_file.hpp"
#include "support/paths.hpp"

#include <fmt/format.h>

#include <cstdio>
#include <random>

namespace cubedock::tool {
namespace {

namespace fs = std::filesystem;

void write_in_place(const fs::path& file, std::initializer_list<std::string_view> parts) {
  std::fflush(stdout);  // The file may be that stream.
  auto output = detail::OpenFile::for_output(file);
  for (const std::string_view part : parts) output.write(part);
  output.close();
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

void write_file(const fs::path& file, std::initializer_list<std::string_view> parts) {
  try {
    // A stream or a device cannot be replaced, and a link should go on pointing at the result.
    if (detail::descriptor_behind(file) || fs::is_other(file)) {
      write_in_place(file, parts);
    } else {
      replace(detail::destination_of(file), parts);
    }
  } catch (const std::system_error& error) {
    throw std::runtime_error(
        fmt::format("cannot write {}: {}", file.string(), error.code().message()));
  }
}

}  // namespace cubedock::tool
