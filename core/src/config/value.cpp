#include "config/value.hpp"

#include "support/text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <cstdlib>

namespace cubedock::detail {
namespace {

using Kind = YamlNode::Kind;

template <class Number>
struct Quantity {
  Number number = 0;
  std::string unit{};
};

// A number that is not negative, and whatever follows it. The default holds every 64-bit count.
template <class Number = long double>
std::optional<Quantity<Number>> split_quantity(std::string text) {
  std::erase(text, '_');
  const char* begin = text.data() + (text.starts_with('+') ? 1 : 0);
  Quantity<Number> quantity;
  const auto [rest, error] = std::from_chars(begin, text.data() + text.size(), quantity.number);
  if (error != std::errc{} || !std::isfinite(quantity.number) || std::signbit(quantity.number)) {
    return std::nullopt;
  }
  quantity.unit = rest;
  // A size that is pasted from a web page has a no-break space.
  if (quantity.unit.starts_with("\xC2\xA0")) quantity.unit.erase(0, 2);
  std::erase(quantity.unit, ' ');
  return quantity;
}

std::optional<std::uint64_t> bytes_in(std::string_view unit) {
  constexpr std::array<std::pair<std::string_view, std::uint64_t>, 10> units{{
      {"", 1},
      {"B", 1},
      {"KiB", 1ULL << 10},
      {"MiB", 1ULL << 20},
      {"GiB", 1ULL << 30},
      {"TiB", 1ULL << 40},
      {"kB", 1'000},
      {"MB", 1'000'000},
      {"GB", 1'000'000'000},
      {"TB", 1'000'000'000'000},
  }};
  for (const auto& [name, bytes] : units) {
    if (unit.size() == name.size() && same_word(unit, name)) return bytes;
  }
  return std::nullopt;
}

bool is_whole(long double number) { return number == std::floor(number); }

std::string describe(const YamlNode& node) {
  switch (node.kind) {
    case Kind::Scalar: return fmt::format("'{:.80}'", node.text);
    case Kind::List: return "a list";
    case Kind::Mapping: return "a mapping";
    default: return "empty";
  }
}

}  // namespace

std::optional<bool> boolean_word(std::string_view word) {
  const auto matches = [&](std::string_view other) { return same_word(word, other); };
  if (std::ranges::any_of(std::array{"true", "yes", "on"}, matches)) return true;
  if (std::ranges::any_of(std::array{"false", "no", "off"}, matches)) return false;
  return std::nullopt;
}

void Value::refuse(std::string_view expected) const {
  document_->refuse(*node_, fmt::format("{} must be {}, not {}", name_.empty() ? "the file" : name_,
                                        expected, describe(*node_)));
}

Value Value::child(const YamlNode& node, std::string name) const {
  Value value{*document_};
  value.node_ = &node;
  value.name_ = std::move(name);
  return value;
}

Value Value::entry(const YamlNode& key, const YamlNode& node) const {
  return child(node, fmt::format("{}{}{:.80}", name_, name_.empty() ? "" : ".", key.text));
}

void Value::expect_section(Kind kind) const {
  if (node_->kind == kind || node_->kind == Kind::Null) return;
  refuse(kind == Kind::List ? "a list ([first, second])" : "a mapping (key: value)");
}

void Value::read(const std::vector<Key>& keys) const {
  expect_section(Kind::Mapping);
  for (const auto& [key, node] : node_->entries) {
    const auto known = std::ranges::find(keys, key->text, &Key::name);
    if (known == keys.end()) {
      std::vector<std::string> names;
      for (const Key& valid : keys) names.emplace_back(valid.name);
      document_->refuse(*key,
                        unknown_word(name_.empty() ? "key" : name_ + " key", key->text, names));
    }
    known->read(entry(*key, *node));
  }
}

std::optional<Value> Value::find(std::string_view key) const {
  for (const auto& [name, node] : node_->entries) {
    if (name->text == key) return entry(*name, *node);
  }
  return std::nullopt;
}

std::vector<Value> Value::items() const {
  expect_section(Kind::List);
  std::vector<Value> items;
  for (const YamlNode::Pointer& node : node_->items) {
    items.push_back(child(*node, fmt::format("{}[{}]", name_, items.size())));
  }
  return items;
}

Parameters Value::parameters() const {
  expect_section(Kind::Mapping);
  Parameters parameters;
  for (const auto& [key, node] : node_->entries) {
    const std::string text = entry(*key, *node).text();
    const std::optional<bool> flag = node->quoted ? std::nullopt : boolean_word(text);
    parameters[key->text] = flag ? fmt::to_string(*flag) : text;
  }
  return parameters;
}

const std::string& Value::text() const {
  if (node_->kind != Kind::Scalar) refuse("a single value");
  return node_->text;
}

std::uint64_t Value::count() const {
  const auto quantity = split_quantity(text());
  if (!quantity || !quantity->unit.empty() || !is_whole(quantity->number)) refuse("a whole number");
  if (quantity->number > UINT64_MAX) refuse("below 2^64");
  return static_cast<std::uint64_t>(quantity->number);
}

std::uint64_t Value::size() const {
  const auto quantity = split_quantity(text());
  const auto unit = quantity ? bytes_in(quantity->unit) : std::nullopt;
  if (!unit || (*unit == 1 && !is_whole(quantity->number))) {
    refuse("a size such as 4096, 64 MiB or 1.5 GB (units: B, KiB, MiB, GiB, TiB, kB, MB, GB, TB)");
  }
  const long double bytes = std::round(quantity->number * *unit);
  if (bytes > UINT64_MAX) refuse("below 2^64 bytes");
  return static_cast<std::uint64_t>(bytes);
}

std::optional<double> Value::percent() const {
  if (!text().ends_with('%')) return std::nullopt;
  const auto quantity = split_quantity<double>(text());
  if (!quantity || quantity->unit != "%") refuse("a share such as 80%");
  return quantity->number;
}

std::filesystem::path Value::path() const {
  std::filesystem::path path = text();
  if (path.empty()) return path;
  if (*path.begin() == "~") {
    const char* home = std::getenv("HOME");
    if (home == nullptr) refuse("a path without ~, since HOME is not set");
    path = home + text().substr(1);
  }
  path = document_->folder / path;
  if (path.is_relative()) refuse("an absolute path, since this config has no folder");
  return path.lexically_normal();
}

std::size_t Value::position_among(std::span<const std::string_view> words) const {
  const std::string& word = text();
  try {
    return find_word(name_, word, words);
  } catch (const Error& unknown) {
    document_->refuse(*node_, unknown.what());
  }
}

}  // namespace cubedock::detail
