// The text of the autotuner's cache.
#pragma once

#include <cubedock/vocabulary.hpp>

#include <map>
#include <string>
#include <string_view>

namespace cubedock::detail {

struct TunedEntry {
  std::string kernel;
  Parameters params;

  friend bool operator==(const TunedEntry&, const TunedEntry&) = default;
};

/// The autotuner chooses the keys: any UTF-8 text without NUL.
using TuningEntries = std::map<std::string, TunedEntry>;

/// Throws `Error` where the text is empty, cut short anywhere, garbage or of another version.
[[nodiscard]] TuningEntries parse_tuning_file(std::string_view text);
/// Throws `Error` where the text would be too long to read back.
[[nodiscard]] std::string format_tuning_file(const TuningEntries& entries);

}  // namespace cubedock::detail
