#pragma once

#include <filesystem>
#include <initializer_list>
#include <string_view>

namespace cubedock::tool {

/// Writes the parts one after another. After any error an existing file is as it was. A stream,
/// such as `/dev/stdout`, gets them after what it has had so far.
void write_file(const std::filesystem::path& file, std::initializer_list<std::string_view> parts);

}  // namespace cubedock::tool
