#include "matmul/tuning_cache.hpp"

#include "config/yaml_tree.hpp"
#include "support/fail.hpp"
#include "support/files.hpp"
#include "support/text.hpp"

#include <sys/file.h>

#include <cstdio>
#include <memory>
#include <utility>

namespace cubedock::detail {

namespace fs = std::filesystem;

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
    log_(LogLevel::Warning, "cannot write the tuning cache {}: {}", file_.string(), failure.what());
    file_.clear();
  }
}

void TuningCache::open() {
  if (std::exchange(is_open_, true)) return;
  try {
    file_ = cache_folder() /
            fmt::format("tuning-{}-{:016x}.yaml", driver_.backend_name, driver_.fingerprint());
  } catch (const std::exception& failure) {
    log_(LogLevel::Warning, "there is no tuning cache: {}", failure.what());
    return;
  }
  entries_ = read_file();
}

TuningEntries TuningCache::read_file() {
  try {
    if (!fs::exists(file_)) return {};
    if (fs::file_size(file_) > max_yaml_size) reject("it is over {}", format_size(max_yaml_size));
    return parse_tuning_file(detail::read_file(file_));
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
  if (!lock || flock(fileno(lock.get()), LOCK_EX) != 0) fail_with_errno(lock_path);

  TuningEntries merged = read_file();
  merged[key] = entry;
  replace_file(file_, format_tuning_file(merged));
  entries_.merge(merged);
}

}  // namespace cubedock::detail
