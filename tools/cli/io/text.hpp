// Words and numbers, from users and for them.
#pragma once

#include <cubedock/error.hpp>
#include <cubedock/operation.hpp>
#include <cubedock/words.hpp>

#include <fmt/format.h>

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace cubedock::tool {

/// Throws for wrong usage or input.
template <class... Arguments>
[[noreturn]] void refuse(fmt::format_string<Arguments...> message, Arguments&&... arguments) {
  throw Error(ErrorCode::InvalidArgument,
              fmt::format(message, std::forward<Arguments>(arguments)...));
}

/// Whether two words are the same but for case, dashes and underscores.
[[nodiscard]] bool same_word(std::string_view a, std::string_view b);
[[nodiscard]] std::string_view trimmed(std::string_view text);
/// Removes `prefix` from the text, where it starts so.
inline bool take(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}
/// Short, in quotes, and with no control character: fit for a message.
[[nodiscard]] std::string excerpt(std::string_view text);

/// "1.5 GiB"
[[nodiscard]] std::string format_size(std::uint64_t bytes);
/// "12.3 us"
[[nodiscard]] std::string format_duration(double seconds);
/// "tile_m=64 tile_n=128"
[[nodiscard]] std::string format_parameters(const Parameters& parameters);
/// "tiled tile_m=64 tile_n=128"
[[nodiscard]] std::string format_variant(const KernelVariant& variant);

}  // namespace cubedock::tool
