#include "operation/tuning/tuning_cache.hpp"

#include "config/yaml_tree.hpp"
#include "support/fail.hpp"
#include "support/files.hpp"
#include "support/open_file.hpp"
#include "support/text.hpp"

#include <fcntl.h>

#include <utility>

namespace cubedock::detail {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view tuning_prefix = "tuning-";
/// Each new driver and build of a plugin starts a file, and leaves one behind.
constexpr std::size_t max_tuning_files = 32;
/// A program that tunes more problems than this keeps only what the file does.
constexpr std::size_t max_tuned_entries = 16384;

bool takes_additions(const OpenFile& file) {
  const auto has = [&](std::uint64_t offset, std::string_view text) {
    return file.read_at(offset, text.size()) == text;
  };
  return has(0, tuning_file_opening) && file.size() <= max_yaml_size &&
         has(file.size() - tuning_file_ending.size(), tuning_file_ending);
}

}  // namespace

std::optional<TunedEntry> TuningCache::find(const std::string& key) {
  const std::scoped_lock lock{mutex_};
  find_file();
  if (!std::exchange(has_read_file_, true) && !file_.empty()) read_file();
  const auto entry = entries_.find(key);
  return entry != entries_.end() ? std::optional{entry->second} : std::nullopt;
}

void TuningCache::store(const std::string& key, const TunedEntry& entry) {
  const std::scoped_lock lock{mutex_};
  find_file();
  if (entries_.size() >= max_tuned_entries) {
    entries_.clear();
    has_read_file_ = false;
  }
  entries_[key] = entry;
  if (file_.empty()) return;
  try {
    write_file(key, entry);
  } catch (const std::exception& failure) {
    log_(LogLevel::Warning, "cannot write the tuning cache {}: {}", file_.string(), failure.what());
    file_.clear();
  }
}

void TuningCache::find_file() {
  if (std::exchange(has_sought_file_, true)) return;
  try {
    file_ = cache_folder(config_.folder) / fmt::format("{}{}-{:016x}.yaml", tuning_prefix,
                                                       driver_.backend_name, driver_.fingerprint());
  } catch (const std::exception& failure) {
    log_(LogLevel::Warning, "there is no tuning cache: {}", failure.what());
  }
}

void TuningCache::read_file() {
  bool looks_whole = false;
  try {
    if (!fs::exists(file_)) return;
    OpenFile file{file_, O_RDONLY};
    file.lock_shared();
    if (file.size() > max_yaml_size) reject("it is over {}", format_size(max_yaml_size));
    looks_whole = takes_additions(file);
    entries_.merge(parse_tuning_file(file.read_at(0, file.size())));
    mark_used(file_);
  } catch (const std::exception& failure) {
    hides_damage_ = looks_whole;
    log_(LogLevel::Warning, "ignoring the tuning cache {}: {}", file_.string(), failure.what());
  }
}

void TuningCache::write_file(const std::string& key, const TunedEntry& entry) {
  fs::create_directories(file_.parent_path());
  OpenFile file{file_, O_RDWR | O_CREAT};
  file.lock();
  const auto rewrite = [&](const std::string& text) {
    file.clear();
    file.write(text);
  };
  const std::string addition = format_tuning_addition(key, entry);
  if (takes_additions(file) && file.size() + addition.size() > max_yaml_size) {
    rewrite(later_half_of_tuning_file(file.read_at(0, file.size())));
  }
  if (std::exchange(hides_damage_, false) || !takes_additions(file)) {
    rewrite(format_tuning_file({{key, entry}}));
    prune_cache(file_.parent_path(), tuning_prefix, max_tuning_files,
                max_tuning_files * max_yaml_size);
    return;
  }
  file.back_up(tuning_file_ending.size());
  file.write(addition);
}

}  // namespace cubedock::detail
