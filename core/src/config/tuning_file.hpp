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
[[nodiscard]] std::string format_tuning_file(const TuningEntries& entries);

/// A file that has entries is these two with the entries between them, so that one can be added
/// without reading the others. Of two entries with one key, the later holds.
inline constexpr std::string_view tuning_file_opening = "tuning_version: 1\nentries:\n  - ";
inline constexpr std::string_view tuning_file_ending = "\n...\n";

/// What takes the place of a file's ending, to add an entry.
[[nodiscard]] std::string format_tuning_addition(const std::string& problem,
                                                 const TunedEntry& entry);
/// The file without its earlier entries, at half its size or less. Empty if no entry is left.
[[nodiscard]] std::string later_half_of_tuning_file(std::string_view text);

}  // namespace cubedock::detail
