#include "support/fail.hpp"
#include "support/text.hpp"

#include <cubedock/facts.hpp>
#include <cubedock/words.hpp>

#include <algorithm>
#include <charconv>

namespace cubedock {

using detail::reject;

Facts::Facts(const OperationInfo& operation)
    : operation_(&operation), values_(operation.facts.size()) {}

const FactInfo& Facts::info(std::string_view name) const {
  return operation_->facts[position_of(name)];
}

Facts& Facts::set(std::string_view name, std::uint64_t number) {
  const std::size_t position = position_of(name);
  const FactInfo& fact = operation_->facts[position];
  const std::uint64_t max = fact.words.empty() ? fact.max : fact.words.size() - 1;
  if (number > max) reject("{} counts up to {}, and {} is above that", name, max, number);
  values_[position] = number;
  return *this;
}

Facts& Facts::set(std::string_view name, std::string_view text) {
  const FactInfo& fact = info(name);
  if (!fact.words.empty()) return set(name, find_word(name, text, fact.words));
  std::uint64_t number = 0;
  const char* const end = text.data() + text.size();
  if (const auto [stop, error] = std::from_chars(text.data(), end, number);
      error != std::errc{} || stop != end) {
    reject("{} is a whole number, not {:?}", name, text.substr(0, 60));
  }
  return set(name, number);
}

bool Facts::has(std::string_view name) const { return values_[position_of(name)].has_value(); }

std::uint64_t Facts::number(std::string_view name) const {
  const std::optional<std::uint64_t> value = values_[position_of(name)];
  if (!value) reject("{}: {} is not given, and has no default", operation_->name, name);
  return *value;
}

std::string Facts::text(std::string_view name) const {
  const FactInfo& fact = info(name);
  return fact.words.empty() ? std::to_string(number(name)) : std::string{fact.words[number(name)]};
}

std::string Facts::describe() const {
  std::string all;
  for (const FactInfo& fact : operation_->facts) {
    if (!has(fact.name)) continue;
    all += fmt::format("{}{} {}", all.empty() ? "" : ", ", fact.name, text(fact.name));
  }
  return all;
}

std::size_t Facts::position_of(std::string_view name) const {
  const std::span<const FactInfo> facts = operation_->facts;
  const auto found = std::ranges::find(facts, name, &FactInfo::name);
  if (found != facts.end()) return static_cast<std::size_t>(found - facts.begin());
  std::vector<std::string> names;
  for (const FactInfo& fact : facts) names.emplace_back(fact.name);
  reject("{}: {}", operation_->name, detail::unknown_word("fact", name, names));
}

}  // namespace cubedock
