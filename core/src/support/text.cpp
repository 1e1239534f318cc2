#include "support/text.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <numeric>
#include <utility>
#include <vector>

namespace cubedock::detail {
namespace {

constexpr std::size_t longest_quoted_word = 80;

std::string fold(std::string_view word) {
  std::string folded;
  for (const unsigned char letter : word) {
    if (letter != '-' && letter != '_') folded += static_cast<char>(std::tolower(letter));
  }
  return folded;
}

std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 1; j < row.size(); ++j) {
      const std::size_t replaced = diagonal + (letter == b[j - 1] ? 0 : 1);
      diagonal = std::exchange(row[j], std::min({replaced, row[j] + 1, row[j - 1] + 1}));
    }
  }
  return row.back();
}

}  // namespace

bool same_word(std::string_view a, std::string_view b) { return fold(a) == fold(b); }

std::string unknown_word(std::string_view what, std::string_view word,
                         std::span<const std::string> valid) {
  word = word.substr(0, longest_quoted_word);
  if (valid.empty()) return fmt::format("unknown {} '{}'; there are none", what, word);
  const auto nearest = std::ranges::min_element(valid, {}, [&](const std::string& candidate) {
    return edit_distance(fold(word), fold(candidate));
  });
  return fmt::format("unknown {} '{}'; did you mean '{}'? (valid: {})", what, word, *nearest,
                     fmt::join(valid, ", "));
}

std::string format_size(std::uint64_t bytes) {
  constexpr std::array units{"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  auto value = static_cast<double>(bytes);
  std::size_t unit = 0;
  for (; value >= 1024; ++unit) value /= 1024;
  return fmt::format("{:.4g} {}", value, units.at(unit));
}

}  // namespace cubedock::detail
