// Which file a path leads to.
#pragma once

#include <filesystem>
#include <optional>

namespace cubedock::detail {

/// The absolute path without links, even where the last one points at a file that is yet to be.
[[nodiscard]] std::filesystem::path destination_of(const std::filesystem::path& path);

/// Whether both lead to one regular file, or would once it was created. A pipe, a device and an
/// empty path have nothing to lose, and are never the same.
[[nodiscard]] bool same_file(const std::filesystem::path& a, const std::filesystem::path& b);

/// This process's open descriptor that a path such as `/dev/stdout` or `/dev/fd/3` stands for.
[[nodiscard]] std::optional<int> descriptor_behind(const std::filesystem::path& path);

/// Whether it is the name of a file to which standard output or standard error is redirected.
[[nodiscard]] bool names_redirected_stream(const std::filesystem::path& path);

}  // namespace cubedock::detail
