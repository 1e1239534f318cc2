// From the words of files, flags and Python to enumerators: the reverse of `to_string`.
#pragma once

#include <cubedock/export.hpp>

#include <array>
#include <cstddef>
#include <span>
#include <string_view>
#include <type_traits>

namespace cubedock {
namespace detail {

/// Past the last member `to_string` throws, and so is no constant.
template <class Enum, std::size_t Index = 0>
consteval std::size_t count_members() {
  if constexpr (requires {
                  typename std::bool_constant<to_string(static_cast<Enum>(Index)).empty()>;
                }) {
    return count_members<Enum, Index + 1>();
  } else {
    return Index;
  }
}

}  // namespace detail

/// The word for each member, in order. The enum counts from 0 and has a constexpr `to_string`.
template <class Enum>
inline constexpr auto words_of = [] {
  std::array<std::string_view, detail::count_members<Enum>()> words;
  static_assert(!words.empty(), "the enum needs a constexpr to_string");
  for (std::size_t i = 0; i < words.size(); ++i) words[i] = to_string(static_cast<Enum>(i));
  return words;
}();

/// The position of `word` in `valid`, in any case and with or without dashes and underscores. Any
/// other word throws `ErrorCode::InvalidArgument`, with a message that starts "unknown <what>".
[[nodiscard]] CUBEDOCK_API std::size_t find_word(std::string_view what, std::string_view word,
                                                 std::span<const std::string_view> valid);

/// The member that `word` names, under the rules of `find_word`.
template <class Enum>
[[nodiscard]] Enum from_string(std::string_view what, std::string_view word) {
  return static_cast<Enum>(find_word(what, word, words_of<Enum>));
}

}  // namespace cubedock
