#pragma once

#include "config/tuning_file.hpp"
#include "loader/driver.hpp"
#include "support/log.hpp"

#include <filesystem>
#include <mutex>
#include <optional>
#include <string>

namespace cubedock::detail {

/// Tuned results for one device, driver and plugin build, in a file of the XDG cache folder that
/// processes share. A file that cannot be read or written costs a warning and nothing else.
class TuningCache {
 public:
  TuningCache(const Driver& driver, const Log& log) : driver_(driver), log_(log) {}

  [[nodiscard]] std::optional<TunedEntry> find(const std::string& key);
  /// Merges the entry into what the file holds by then, and replaces the file in one step.
  void store(const std::string& key, const TunedEntry& entry);

 private:
  void open();
  [[nodiscard]] TuningEntries read_file();
  void write_file(const std::string& key, const TunedEntry& entry);

  const Driver& driver_;
  const Log& log_;
  std::mutex mutex_;
  bool is_open_ = false;
  bool has_warned_of_damage_ = false;
  std::filesystem::path file_;  ///< Empty where results are kept in memory alone.
  TuningEntries entries_;
};

}  // namespace cubedock::detail
