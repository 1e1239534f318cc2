#pragma once

#include <filesystem>
#include <initializer_list>
#include <string_view>

namespace cubedock::tool {

/// Refuses a path that cannot be written, before any long work. An empty path passes.
/// It must also be none of `others`: the inputs and other outputs that it would replace.
void require_writable(const std::filesystem::path& file,
                      std::initializer_list<std::filesystem::path> others = {});

/// Writes the parts one after another. After any error an existing file is as it was.
void write_file(const std::filesystem::path& file, std::initializer_list<std::string_view> parts);

}  // namespace cubedock::tool
