#include "support/paths.hpp"

#include <string>
#include <system_error>

namespace cubedock::detail {
namespace {

namespace fs = std::filesystem;

constexpr int max_links = 40;  // As in Linux.

bool is_descriptor(const fs::path& path) {
  std::error_code error;
  return fs::equivalent(path.parent_path(), "/proc/self/fd", error);
}

/// Follows the links of the last name, up to a descriptor's, whose text need not be a path.
fs::path follow_links(const fs::path& given) {
  fs::path path = fs::absolute(given);
  for (int link = 0; link < max_links && !is_descriptor(path); ++link) {
    std::error_code is_no_link;
    const fs::path target = fs::read_symlink(path, is_no_link);
    if (is_no_link) break;
    path = path.parent_path() / target;
  }
  return path;
}

}  // namespace

fs::path destination_of(const fs::path& path) {
  const fs::path followed = follow_links(path);
  std::error_code error;
  const fs::path resolved = fs::weakly_canonical(followed, error);
  return error ? followed : resolved;
}

bool same_file(const fs::path& a, const fs::path& b) {
  if (a.empty() || b.empty()) return false;
  std::error_code error;
  if (!fs::exists(a, error)) return destination_of(a) == destination_of(b);
  return fs::is_regular_file(a, error) && fs::equivalent(a, b, error);
}

std::optional<int> descriptor_behind(const fs::path& path) {
  const fs::path followed = follow_links(path);
  std::error_code error;
  if (!is_descriptor(followed) || !fs::is_symlink(followed, error)) return std::nullopt;
  return std::stoi(followed.filename().string());
}

bool names_redirected_stream(const fs::path& path) {
  return (same_file(path, "/proc/self/fd/1") || same_file(path, "/proc/self/fd/2")) &&
         !descriptor_behind(path);
}

}  // namespace cubedock::detail
