#pragma once

#include "config/tuning_file.hpp"
#include "loader/driver.hpp"
#include "support/log.hpp"

#include <filesystem>
#include <mutex>
#include <optional>
#include <string>

namespace cubedock::detail {

/// Tuned results for one device, driver and plugin build, in a file of the cache's folder that
/// processes share. A file that cannot be read or written costs a warning and nothing else.
class TuningCache {
 public:
  TuningCache(const Driver& driver, const Log& log, const CacheConfig& config)
      : driver_(driver), log_(log), config_(config) {}

  [[nodiscard]] std::optional<TunedEntry> find(const std::string& key);
  /// Adds the entry to the file, without reading the others. A full file loses its older half.
  void store(const std::string& key, const TunedEntry& entry);

 private:
  void find_file();
  void read_file();
  void write_file(const std::string& key, const TunedEntry& entry);

  const Driver& driver_;
  const Log& log_;
  const CacheConfig& config_;
  std::mutex mutex_;
  bool has_sought_file_ = false;
  bool has_read_file_ = false;
  bool hides_damage_ = false;   ///< Both ends of the file are right, and yet it cannot be read.
  std::filesystem::path file_;  ///< Empty where results are kept in memory alone.
  TuningEntries entries_;
};

}  // namespace cubedock::detail
