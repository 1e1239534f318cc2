#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

namespace cubedock::detail {

/// The config's folder, or if that is empty `cubedock` in the XDG cache folder. Throws where the
/// environment names none either.
[[nodiscard]] std::filesystem::path cache_folder(const std::filesystem::path& configured);

/// These two throw `std::system_error`.
[[nodiscard]] std::string read_file(const std::filesystem::path& file);
/// Readers see the old contents or the new, whoever else writes. Creates the folder.
void replace_file(const std::filesystem::path& file, std::string_view contents);

/// Deletes the least recently used of a cache's files whose names start with `prefix`, until the
/// rest are within both bounds. What cannot be deleted stays. The folder may be the user's, so only
/// names that end in a dash and 16 hexadecimal digits, before any dot, count as the cache's.
void prune_cache(const std::filesystem::path& folder, std::string_view prefix,
                 std::size_t max_count, std::uint64_t max_size);
/// Counts as a use for `prune_cache`, as writing does.
void mark_used(const std::filesystem::path& file);

[[noreturn]] void fail_with_errno(const std::filesystem::path& file);

}  // namespace cubedock::detail
