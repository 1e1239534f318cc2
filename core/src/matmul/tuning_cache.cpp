#include "matmul/tuning_cache.hpp"

#include "support/arithmetic.hpp"
#include "support/fail.hpp"
#include "support/text.hpp"

#include <sys/file.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <memory>
#include <sstream>
#include <system_error>
#include <utility>

namespace cubedock::detail {
namespace {

namespace fs = std::filesystem;

constexpr std::uint64_t max_file_size = 16 * mib;

fs::path cache_folder() {
  const char* xdg = std::getenv("XDG_CACHE_HOME");
  if (xdg != nullptr && fs::path{xdg}.is_absolute()) return fs::path{xdg} / "cubedock";
  const char* home = std::getenv("HOME");
  if (home != nullptr && *home != '\0') return fs::path{home} / ".cache" / "cubedock";
  fail(ErrorCode::Unavailable, "neither XDG_CACHE_HOME nor HOME is set");
}

std::string contents_of(const fs::path& file) {
  std::ostringstream text;
  text << std::ifstream{file, std::ios::binary}.rdbuf();
  return std::move(text).str();
}

[[noreturn]] void fail_on(const fs::path& file) {
  throw std::system_error{errno, std::generic_category(), file.string()};
}

}  // namespace

std::optional<TunedEntry> TuningCache::find(const std::string& key) {
  const std::scoped_lock lock{mutex_};
  open();
  const auto entry = entries_.find(key);
  return entry != entries_.end() ? std::optional{entry->second} : std::nullopt;
}

void TuningCache::store(const std::string& key, const TunedEntry& entry) {
  const std::scoped_lock lock{mutex_};
  open();
  entries_[key] = entry;
  if (file_.empty()) return;
  try {
    write_file(key, entry);
  } catch (const std::exception& failure) {
    log_(LogLevel::Warning, "cannot write the tuning cache: {}", failure.what());
    file_.clear();
  }
}

void TuningCache::open() {
  if (std::exchange(is_open_, true)) return;
  try {
    const std::string identity = fmt::format("{}\n{}\n{}", driver_.info.name, driver_.info.driver,
                                             contents_of(driver_.backend->plugin().path));
    file_ = cache_folder() / fmt::format("tuning-{}-{:016x}.yaml", driver_.backend_name,
                                         std::hash<std::string>{}(identity));
  } catch (const Error& failure) {
    log_(LogLevel::Warning, "there is no tuning cache: {}", failure.what());
    return;
  }
  entries_ = read_file();
}

TuningEntries TuningCache::read_file() {
  try {
    if (!fs::exists(file_)) return {};
    if (fs::file_size(file_) > max_file_size) reject("it is over {}", format_size(max_file_size));
    return parse_tuning_file(contents_of(file_));
  } catch (const std::exception& failure) {
    if (!std::exchange(has_warned_of_damage_, true)) {
      log_(LogLevel::Warning, "ignoring the tuning cache {}: {}", file_.string(), failure.what());
    }
    return {};
  }
}

void TuningCache::write_file(const std::string& key, const TunedEntry& entry) {
  fs::create_directories(file_.parent_path());
  const fs::path lock_path = fs::path{file_} += ".lock";
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> lock{std::fopen(lock_path.c_str(), "ae"),
                                                             std::fclose};
  if (!lock || flock(fileno(lock.get()), LOCK_EX) != 0) fail_on(lock_path);

  TuningEntries merged = read_file();
  merged[key] = entry;
  const fs::path fresh = fs::path{file_} += ".new";
  std::ofstream out{fresh, std::ios::binary};
  if (!(out << format_tuning_file(merged)).flush()) fail_on(fresh);
  fs::rename(fresh, file_);
  entries_.merge(merged);
}

}  // namespace cubedock::detail
