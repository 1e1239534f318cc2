// Words and sizes in messages.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace cubedock::detail {

[[nodiscard]] std::string lower_case(std::string_view text);

/// Whether two words are the same but for case, dashes and underscores.
[[nodiscard]] bool same_word(std::string_view a, std::string_view b);

/// "unknown kernel 'tield'; did you mean 'tiled'? (valid: tiled, coopmat)"
/// It suggests a word only where one is near.
[[nodiscard]] std::string unknown_word(std::string_view what, std::string_view word,
                                       std::span<const std::string> valid);

/// "1.5 GiB"
[[nodiscard]] std::string format_size(std::uint64_t bytes);

}  // namespace cubedock::detail
