// Every operation's kernels agree with its reference, on problems that are drawn from its facts.
//
// CUBEDOCK_TEST_PROBLEMS=COUNT,SEED,VARIANTS draws so many for each operation, and runs up to so
// many variants of each. By default it is 5,1,3.
#include "support/devices.hpp"

#include <cmath>
#include <random>
#include <set>

namespace cubedock::test {
namespace {

/// Sizes of every scale, whose product stays small. Half of them suit vectors.
Facts draw_facts(const OperationInfo& operation, std::mt19937_64& random) {
  Facts facts{operation};
  std::vector<FactInfo> infos{operation.facts.begin(), operation.facts.end()};
  std::ranges::shuffle(infos, random);
  double room = 60000;
  for (const FactInfo& fact : infos) {
    if (fact.kind == FactKind::Derived) continue;
    if (!fact.words.empty()) facts.set(fact.name, fact.words[random() % fact.words.size()]);
    if (fact.kind != FactKind::Size || (fact.fallback && random() % 2 == 0)) continue;
    auto size =
        static_cast<std::uint64_t>(std::pow(room, std::uniform_real_distribution{}(random)));
    if (size > 8 && random() % 2 == 0) size -= size % 8;
    facts.set(fact.name, std::min(size, fact.max));
    room /= static_cast<double>(size);
  }
  return facts;
}

/// Nothing where the facts do not go together, as a function that does not take the type.
std::vector<KernelVariant> variants_for(const Device& device, const Facts& facts) {
  try {
    return explain_operation(device, facts).candidates;
  } catch (const Error& refusal) {
    if (refusal.code() == ErrorCode::Internal) throw;
    return {};
  }
}

/// Or else `bench` and `tune` would speak of another problem than the one that was named.
void check_facts_are_kept(const Device& device, const Facts& asked) {
  for (const FactCondition& fact : explain_operation(device, asked).condition.facts) {
    // Weights that cannot be packed are "plain", whatever was asked.
    if (!asked.has(fact.name) || fact.name == "packing") continue;
    const auto* range = std::get_if<Range>(&fact.value);
    INFO(fact.name);
    CHECK((range != nullptr ? std::to_string(range->min) : std::get<std::string>(fact.value)) ==
          asked.text(fact.name));
  }
}

/// One of each kernel comes first.
std::vector<KernelVariant> sample_of(std::vector<KernelVariant> variants, std::size_t count,
                                     std::mt19937_64& random) {
  std::ranges::shuffle(variants, random);
  std::set<std::string> kernels;
  std::vector<KernelVariant> sample, rest;
  for (const KernelVariant& variant : variants)
    (kernels.insert(variant.kernel).second ? sample : rest).push_back(variant);
  sample.insert(sample.end(), rest.begin(), rest.end());
  sample.resize(std::min(sample.size(), count));
  return sample;
}

void check_variant(const Stream& stream, const OperationTrial& trial,
                   const KernelVariant& variant) {
  std::string params;
  for (const auto& [name, value] : variant.params) params += " " + name + "=" + value;
  INFO(variant.kernel << params);
  trial.reset();
  trial.run(stream, 0, {variant.kernel, variant.params});
  CHECK(trial.check().fault == "");
}

DEVICE_TEST_CASE("each operation's variants agree with its reference", "[operations][variants]") {
  std::array settings{5, 1, 3};
  const std::vector<std::string> asked = environment_list("CUBEDOCK_TEST_PROBLEMS");
  for (std::size_t i = 0; i < asked.size(); ++i) settings.at(i) = std::stoi(asked[i]);
  const auto [count, seed, most_variants] = settings;
  const Stream stream = device.create_stream();
  for (const OperationInfo* operation : list_operations()) {
    if (operation->name == "matmul") continue;  // tests/backends/matmul has its own.
    std::mt19937_64 random(seed);
    int tried = 0;
    for (int draw = 0; tried < count && draw < 100 * count; ++draw) {
      const Facts facts = draw_facts(*operation, random);
      const std::vector<KernelVariant> variants = variants_for(device, facts);
      if (variants.empty()) continue;
      ++tried;
      INFO(operation->name << ": " << facts.describe());
      check_facts_are_kept(device, facts);
      const OperationTrial trial{stream, facts};
      for (const KernelVariant& variant : sample_of(variants, most_variants, random)) {
        check_variant(stream, trial, variant);
      }
    }
    INFO(operation->name);
    CHECK(tried == count);
  }
}

}  // namespace
}  // namespace cubedock::test
