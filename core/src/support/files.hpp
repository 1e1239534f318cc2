#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace cubedock::detail {

/// `cubedock` in the XDG cache folder. Throws where the environment names none.
[[nodiscard]] std::filesystem::path cache_folder();

/// These two throw `std::system_error`.
[[nodiscard]] std::string read_file(const std::filesystem::path& file);
/// Readers see the old contents or the new, whoever else writes. Creates the folder.
void replace_file(const std::filesystem::path& file, std::string_view contents);

[[noreturn]] void fail_with_errno(const std::filesystem::path& file);

}  // namespace cubedock::detail
