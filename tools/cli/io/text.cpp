#include "io/text.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cctype>

namespace cubedock::tool {
namespace {

std::string folded(std::string_view word) {
  std::string letters;
  for (const unsigned char letter : word) {
    if (letter != '-' && letter != '_') letters += static_cast<char>(std::tolower(letter));
  }
  return letters;
}

}  // namespace

bool same_word(std::string_view a, std::string_view b) { return folded(a) == folded(b); }

std::string_view trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t"), text.size()));
  return text.substr(0, text.find_last_not_of(" \t") + 1);
}

std::string excerpt(std::string_view text) {
  constexpr std::size_t longest = 60;
  return fmt::format("{:?}{}", text.substr(0, longest), text.size() > longest ? "..." : "");
}

std::string format_size(std::uint64_t bytes) {
  const auto power = static_cast<unsigned>(std::bit_width(bytes | 1) - 1) / 10;
  return fmt::format("{:.4g} {}", static_cast<double>(bytes) / (1ULL << 10 * power),
                     std::array{"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"}.at(power));
}

std::string format_duration(double seconds) {
  if (seconds >= 1) return fmt::format("{:.2f} s", seconds);
  if (seconds >= 1e-2) return fmt::format("{:.2f} ms", seconds * 1e3);
  return fmt::format("{:.2f} us", seconds * 1e6);
}

std::string format_parameters(const Parameters& parameters) {
  std::string text;
  for (const auto& [name, value] : parameters) {
    text += fmt::format("{}{}={}", text.empty() ? "" : " ", name, value);
  }
  return text;
}

std::string format_variant(const KernelVariant& variant) {
  if (variant.kernel.empty()) return "no kernel";
  return variant.kernel + (variant.params.empty() ? "" : " ") + format_parameters(variant.params);
}

}  // namespace cubedock::tool
