#include "support/files.hpp"

#include "support/fail.hpp"

#include <cerrno>
#include <cstdlib>
#include <fstream>
#include <random>
#include <sstream>
#include <system_error>
#include <utility>

namespace cubedock::detail {

namespace fs = std::filesystem;

fs::path cache_folder() {
  const char* xdg = std::getenv("XDG_CACHE_HOME");
  if (xdg != nullptr && fs::path{xdg}.is_absolute()) return fs::path{xdg} / "cubedock";
  const char* home = std::getenv("HOME");
  if (home != nullptr && *home != '\0') return fs::path{home} / ".cache" / "cubedock";
  fail(ErrorCode::Unavailable, "neither XDG_CACHE_HOME nor HOME is set");
}

std::string read_file(const fs::path& file) {
  const std::ifstream in{file, std::ios::binary};
  if (!in) fail_with_errno(file);
  std::ostringstream text;
  text << in.rdbuf();
  return std::move(text).str();
}

void replace_file(const fs::path& file, std::string_view contents) {
  fs::create_directories(file.parent_path());
  const fs::path fresh = fs::path{file} += fmt::format(".{:08x}.new", std::random_device{}());
  try {
    if (!(std::ofstream{fresh, std::ios::binary} << contents).flush()) fail_with_errno(fresh);
    fs::rename(fresh, file);
  } catch (const std::system_error&) {
    std::error_code ignored;
    fs::remove(fresh, ignored);
    throw;
  }
}

void fail_with_errno(const fs::path& file) {
  throw std::system_error{errno, std::generic_category(), file.string()};
}

}  // namespace cubedock::detail
