#include "support/text.hpp"

#include "support/fail.hpp"

#include <cubedock/words.hpp>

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
  std::string folded = lower_case(word);
  std::erase_if(folded, [](char letter) { return letter == '-' || letter == '_'; });
  return folded;
}

/// With escapes for what a terminal would act on.
std::string printable(std::string_view word) {
  const std::string quoted = fmt::format("{:?}", word);
  return quoted.substr(1, quoted.size() - 2);
}

/// Letters added, dropped or replaced, and neighbours swapped.
std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> older, old, row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (std::size_t i = 0; i < a.size(); ++i) {
    older = std::exchange(old, row);
    row[0] = i + 1;
    for (std::size_t j = 0; j < b.size(); ++j) {
      row[j + 1] = std::min({old[j] + (a[i] == b[j] ? 0 : 1), old[j + 1] + 1, row[j] + 1});
      if (i > 0 && j > 0 && a[i] == b[j - 1] && a[i - 1] == b[j]) {
        row[j + 1] = std::min(row[j + 1], older[j - 1] + 1);
      }
    }
  }
  return row.back();
}

}  // namespace

std::string lower_case(std::string_view text) {
  std::string lowered;
  for (const unsigned char letter : text) lowered += static_cast<char>(std::tolower(letter));
  return lowered;
}

bool same_word(std::string_view a, std::string_view b) { return fold(a) == fold(b); }

std::string unknown_word(std::string_view what, std::string_view word,
                         std::span<const std::string> valid) {
  word = word.substr(0, longest_quoted_word);
  if (valid.empty()) return fmt::format("unknown {} '{}'; there are none", what, printable(word));
  const auto distance = [&](const std::string& other) {
    return edit_distance(fold(word), fold(other));
  };
  const std::string& nearest = *std::ranges::min_element(valid, {}, distance);
  // A slip of the pen leaves most of a word as it was.
  const bool is_near = 3 * distance(nearest) <= std::max(fold(word).size(), fold(nearest).size());
  return fmt::format("unknown {} '{}'{} (valid: {})", what, printable(word),
                     is_near ? fmt::format("; did you mean '{}'?", nearest) : "",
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

namespace cubedock {

std::size_t find_word(std::string_view what, std::string_view word,
                      std::span<const std::string_view> valid) {
  using namespace detail;
  auto found = std::ranges::find(valid, word);  // The usual spelling costs no allocation.
  if (found == valid.end()) {
    found = std::ranges::find_if(valid, [&](auto other) { return same_word(other, word); });
  }
  if (found == valid.end()) {
    reject("{}", unknown_word(what, word, std::vector<std::string>(valid.begin(), valid.end())));
  }
  return static_cast<std::size_t>(found - valid.begin());
}

}  // namespace cubedock
