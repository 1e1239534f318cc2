// Typed reading of backend options and kernel parameters.
#pragma once

#include <cubedock/error.hpp>
#include <cubedock/vocabulary.hpp>

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace cubedock::sdk {

namespace detail {

template <class Words>
std::string join(const Words& words, std::string_view separator = ", ") {
  std::string text;
  for (const auto& word : words) text.append(text.empty() ? "" : separator).append(word);
  return text;
}

[[noreturn]] inline void refuse_value(const Parameters::value_type& entry,
                                      const std::string& expected) {
  throw Error(ErrorCode::InvalidArgument,
              entry.first + " must be " + expected + ", not '" + entry.second + "'");
}

}  // namespace detail

/// Throws when an option is not one of `known`.
inline void check_option_names(const Parameters& options,
                               std::initializer_list<std::string_view> known) {
  for (const auto& [name, value] : options) {
    if (std::ranges::find(known, name) != known.end()) continue;
    throw Error(ErrorCode::InvalidArgument,
                "unknown option '" + name + "'; " +
                    (known.size() == 0 ? "this backend has none"
                                       : "the options are " + detail::join(known)));
  }
}

/// Each `find_` function gives nothing where the name is absent, and throws on a bad value.
inline std::optional<std::uint64_t> find_integer(const Parameters& parameters,
                                                 std::string_view name, std::uint64_t min = 0,
                                                 std::uint64_t max = UINT32_MAX) {
  const auto entry = parameters.find(name);
  if (entry == parameters.end()) return std::nullopt;
  const char* end = entry->second.data() + entry->second.size();
  std::uint64_t value = 0;
  const auto parsed = std::from_chars(entry->second.data(), end, value);
  if (parsed.ec != std::errc{} || parsed.ptr != end || value < min || value > max) {
    detail::refuse_value(
        *entry, "a whole number from " + std::to_string(min) + " to " + std::to_string(max));
  }
  return value;
}

/// The position of the value among `words`.
inline std::optional<std::size_t> find_word(const Parameters& parameters, std::string_view name,
                                            std::initializer_list<std::string_view> words) {
  const auto entry = parameters.find(name);
  if (entry == parameters.end()) return std::nullopt;
  const auto* word = std::ranges::find(words, entry->second);
  if (word == words.end()) detail::refuse_value(*entry, detail::join(words, " or "));
  return static_cast<std::size_t>(word - words.begin());
}

inline std::optional<bool> find_flag(const Parameters& parameters, std::string_view name) {
  const auto word = find_word(parameters, name, {"false", "true"});
  return word ? std::optional{*word == 1} : std::nullopt;
}

inline std::optional<PartitionBuffering> find_partition_buffering(const Parameters& parameters) {
  const auto word = find_word(parameters, "partition_buffering", {"single", "double"});
  return word ? std::optional{static_cast<PartitionBuffering>(*word)} : std::nullopt;
}

/// The values to try for a parameter: the one that was fixed, or else `defaults`.
template <class T>
std::vector<T> fixed_or(const std::optional<T>& fixed, std::vector<T> defaults) {
  return fixed ? std::vector<T>{*fixed} : std::move(defaults);
}

}  // namespace cubedock::sdk
