#include "operation/rules.hpp"

#include "operation/example.hpp"
#include "operation/operands.hpp"
#include "support/fail.hpp"

#include <algorithm>

namespace cubedock::detail {
namespace {

bool is_for(const RuleCondition& when, const Driver& driver) {
  return (!when.backend || *when.backend == driver.backend_name) &&
         (!when.device || driver.info.name.find(*when.device) != std::string::npos);
}

bool meets(const Facts& facts, const FactCondition& wanted) {
  const auto* range = std::get_if<Range>(&wanted.value);
  return range != nullptr ? range->contains(facts.number(wanted.name))
                          : facts.text(wanted.name) == std::get<std::string>(wanted.value);
}

/// Of a problem of modest size that the condition is meant for.
Facts typical_facts(const RuleCondition& when, const OperationInfo& operation) {
  constexpr std::uint64_t usual_size = 64, largest_size = 65536;
  Facts facts{operation};
  for (const FactInfo& fact : operation.facts) {
    if (fact.kind == FactKind::Size) facts.set(fact.name, fact.fallback.value_or(usual_size));
  }
  for (const auto& [name, value] : when.facts) {
    const FactInfo& fact = facts.info(name);
    if (fact.kind == FactKind::Derived) continue;
    if (const auto* range = std::get_if<Range>(&value)) {
      const auto number = std::clamp(fact.fallback.value_or(usual_size), range->min, range->max);
      const bool is_size = fact.kind == FactKind::Size;
      facts.set(name, is_size ? std::clamp<std::uint64_t>(number, 1, largest_size)
                              : std::min(number, fact.max));
    } else {
      facts.set(name, std::get<std::string>(value));
    }
  }
  return facts;
}

}  // namespace

RuleCondition condition_of(const Driver& driver, const Facts& facts) {
  RuleCondition when{driver.backend_name, driver.info.name};
  for (const FactInfo& fact : facts.operation().facts) {
    FactCondition& wanted = when.facts.emplace_back(FactCondition{std::string{fact.name}});
    if (fact.words.empty()) {
      wanted.value = Range{facts.number(fact.name), facts.number(fact.name)};
    } else {
      wanted.value = facts.text(fact.name);
    }
  }
  return when;
}

const KernelRule* find_rule(const std::vector<KernelRule>& rules, const Driver& driver,
                            const Facts& facts) {
  const auto rule = std::ranges::find_if(rules, [&](const KernelRule& candidate) {
    return is_for(candidate.when, driver) &&
           std::ranges::all_of(candidate.when.facts,
                               [&](const FactCondition& wanted) { return meets(facts, wanted); });
  });
  return rule != rules.end() ? &*rule : nullptr;
}

bool is_for_dense_operands(const KernelRule& rule, const Problem& problem,
                           const KernelSet& kernels) {
  if (!kernels.is_portable(rule.kernel)) return false;
  Facts facts{problem.operation.info};
  for (const FactInfo& fact : facts.operation().facts) {
    if (fact.kind != FactKind::Derived) facts.set(fact.name, problem.facts.text(fact.name));
  }
  try {
    const ExampleCall dense{problem.operation, problem.operation.example(facts)};
    const auto variants =
        kernels.variants(*check_and_lower(dense.call({})).problem, {rule.kernel, rule.params});
    return variants.front().params == rule.params;
  } catch (const Error&) {
    return false;
  }
}

void check_rule(const KernelRule& rule, const Driver& driver, const Operation& operation,
                const KernelSet& kernels) {
  if (!is_for(rule.when, driver)) return;
  if (kernels.list().empty()) reject("{} has no {} kernel", driver.id, operation.info.name);
  const KernelRequest request{rule.kernel, rule.params};
  const KernelInfo& kernel =
      rule.kernel.empty() ? kernels.list().front() : kernels.check_names(request);

  // A kernel judges a parameter's value only for a problem, so it is given one like the rule's.
  Facts facts = typical_facts(rule.when, operation.info);
  if (!facts.has("dtype")) {
    if (!kernel.dtypes.empty()) facts.set("dtype", to_string(kernel.dtypes.front()));
  } else if (!rule.kernel.empty() && !takes(kernel, dtype_in(facts))) {
    reject("{}: kernel '{}' does not take {}", driver.id, kernel.name, facts.text("dtype"));
  }
  try {
    const ExampleCall example{operation, operation.example(completed(operation, facts))};
    static_cast<void>(kernels.variants(*check_and_lower(example.call({})).problem, request));
  } catch (const Error& refusal) {
    // The program's own problems may suit the kernel better.
    if (refusal.code() != ErrorCode::Unsupported) throw;
  }
}

}  // namespace cubedock::detail
