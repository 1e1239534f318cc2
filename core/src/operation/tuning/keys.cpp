#include "operation/tuning/keys.hpp"

#include <fmt/format.h>

#include <bit>

namespace cubedock::detail {
namespace {

/// "65..128". A bucket ends on a round number, such as a power of two.
std::string bucket_of(std::uint64_t number, std::uint64_t buckets) {
  const std::uint64_t width = number > 1 ? std::bit_floor(number - 1) / buckets : 0;
  if (width <= 1) return std::to_string(number);
  const std::uint64_t first = (number - 1) / width * width + 1;
  return fmt::format("{}..{}", first, first + width - 1);
}

std::string key_of(const Problem& problem, bool in_buckets) {
  const Facts& facts = problem.facts;
  std::string key{facts.operation().name};
  for (const FactInfo& fact : facts.operation().facts) {
    key += fmt::format(" {}={}", fact.name,
                       in_buckets && fact.buckets != 0
                           ? bucket_of(facts.number(fact.name), fact.buckets)
                           : facts.text(fact.name));
  }
  const std::string note = problem.tuning_note();
  return note.empty() ? key : key + ' ' + note;
}

}  // namespace

std::vector<std::string> tuning_keys(const Problem& problem) {
  std::vector<std::string> keys{key_of(problem, false), key_of(problem, true)};
  if (keys.front() == keys.back()) keys.pop_back();
  return keys;
}

}  // namespace cubedock::detail
