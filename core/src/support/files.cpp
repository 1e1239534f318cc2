#include "support/files.hpp"

#include "support/fail.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <fstream>
#include <functional>
#include <random>
#include <sstream>
#include <system_error>
#include <tuple>
#include <utility>
#include <vector>

namespace cubedock::detail {

namespace fs = std::filesystem;

namespace {

bool ends_in_hash(std::string_view name) {
  constexpr std::size_t digits = 16;
  const std::size_t dash = name.rfind('-');
  if (dash == std::string_view::npos) return false;
  const std::string_view hash = name.substr(dash + 1, name.find('.', dash) - dash - 1);
  return hash.size() == digits &&
         hash.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

}  // namespace

fs::path cache_folder(const fs::path& configured) {
  if (!configured.empty()) return configured;
  const char* xdg = std::getenv("XDG_CACHE_HOME");
  if (xdg != nullptr && fs::path{xdg}.is_absolute()) return fs::path{xdg} / "cubedock";
  const char* home = std::getenv("HOME");
  if (home != nullptr && *home != '\0') return fs::path{home} / ".cache" / "cubedock";
  fail(ErrorCode::Unavailable, "none of cache.folder, XDG_CACHE_HOME and HOME is set");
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

void prune_cache(const fs::path& folder, std::string_view prefix, std::size_t max_count,
                 std::uint64_t max_size) {
  std::vector<std::tuple<fs::file_time_type, std::uint64_t, fs::path>> files;
  std::error_code error;  // Other processes prune too.
  for (const fs::directory_entry& entry : fs::directory_iterator{folder, error}) {
    const std::string name = entry.path().filename();
    if (!name.starts_with(prefix) || !ends_in_hash(name)) continue;
    const std::uint64_t size = entry.file_size(error);
    if (!error) files.emplace_back(entry.last_write_time(error), size, entry.path());
  }
  std::ranges::sort(files, std::greater{});
  for (const auto& [used, size, file] : files) {
    if (max_count == 0 || size > max_size) {
      fs::remove(file, error);
    } else {
      --max_count;
      max_size -= size;
    }
  }
}

void mark_used(const fs::path& file) { utimensat(AT_FDCWD, file.c_str(), nullptr, 0); }

void fail_with_errno(const fs::path& file) {
  throw std::system_error{errno, std::generic_category(), file.string()};
}

}  // namespace cubedock::detail
