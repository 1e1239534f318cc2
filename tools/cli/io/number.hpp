// Whole numbers as spreadsheets and programs write them.
#pragma once

#include "io/text.hpp"

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>

namespace cubedock::tool {

inline std::string_view take_digits(std::string_view& text) {
  const auto end = std::ranges::find_if(text, [](char c) { return c < '0' || c > '9'; });
  const std::string_view digits{text.begin(), end};
  text.remove_prefix(digits.size());
  return digits;
}

/// Takes a separator and the three digits after it, or nothing.
inline std::string_view take_thousands(std::string_view& text, bool comma_groups) {
  std::string_view rest = text;
  for (const char* separator : {" ", "\u00A0", "\u202F", "'", "\u2019", "_", ","}) {
    if ((*separator == ',' && !comma_groups) || !take(rest, separator)) continue;
    const std::string_view group = take_digits(rest);
    if (group.size() != 3) break;
    text = rest;
    return group;
  }
  return {};
}

/// The digits of "4096", "4 096", "4096.0", "4.096e+03" or, with `comma_groups`, "4,096". Nothing
/// where the value is not whole or is in doubt.
[[nodiscard]] inline std::optional<std::string> whole_number_digits(std::string_view text,
                                                                    bool comma_groups) {
  take(text, "+");
  std::string digits{take_digits(text)};
  if (digits.empty()) return {};
  const bool may_be_grouped = digits.size() <= 3 && digits.front() != '0';
  while (may_be_grouped && !text.empty()) {
    const std::string_view group = take_thousands(text, comma_groups);
    if (group.empty()) break;
    digits += group;
  }

  std::string_view fraction = take(text, ".") || take(text, ",") ? take_digits(text) : "";
  if (take(text, "e") || take(text, "E")) {
    take(text, "+");
    const std::string_view exponent = take_digits(text);
    if (exponent.empty() || exponent.size() > 3) return {};
    // A spreadsheet's 1.54E+08 has lost digits, so the fraction must reach the units.
    const std::size_t shift = std::stoul(std::string{exponent});
    if (shift > fraction.size()) return {};
    digits += fraction.substr(0, shift);
    fraction.remove_prefix(shift);
  } else if (fraction.size() == 3 && may_be_grouped) {
    return {};  // It could be thousands.
  }
  if (!text.empty() || fraction.find_first_not_of('0') != std::string_view::npos) return {};
  return digits;
}

}  // namespace cubedock::tool
