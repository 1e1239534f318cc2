#include "operation/selector.hpp"

#include "config/operation_sections.hpp"
#include "operation/rules.hpp"
#include "operation/tuning/keys.hpp"
#include "operation/tuning/tuner.hpp"
#include "support/errand.hpp"
#include "support/fail.hpp"

#include <algorithm>
#include <utility>

namespace cubedock::detail {
namespace {

/// The cheapest variant of the tuned kernel among those that share the most parameters with it.
std::optional<KernelVariant> nearest_to(const TunedEntry& tuned,
                                        const std::vector<KernelVariant>& variants) {
  const auto likeness = [&](const KernelVariant& variant) -> std::ptrdiff_t {
    if (variant.kernel != tuned.kernel) return -1;
    return std::ranges::count_if(variant.params, [&](const auto& entry) {
      const auto other = tuned.params.find(entry.first);
      return other != tuned.params.end() && other->second == entry.second;
    });
  };
  const auto nearest = std::ranges::max_element(variants, {}, likeness);
  return likeness(*nearest) >= 0 ? std::optional{*nearest} : std::nullopt;
}

}  // namespace

Selector::Selector(const DeviceContext& device, const BackendConfig& config)
    : device_(device),
      sections_(operation_sections(config)),
      tuning_cache_(device.driver, device.settings.log, device.settings.cache) {}

const KernelSet& Selector::kernels(const Operation& operation) {
  check_not_forked();
  const std::scoped_lock lock{kernels_mutex_};
  return kernels_.try_emplace(&operation, device_, operation).first->second;
}

const OperationConfig& Selector::config(const Operation& operation) const {
  const auto section = sections_.find(operation.info.name);
  return section != sections_.end() ? section->second : default_section_;
}

Choice Selector::choose(const Call& call, const Problem& problem) {
  const KernelSet& set = kernels(call.operation);
  const KernelRequest request{std::string{call.kernel}, call.params};
  if (call.is_stand_in) {
    if (!request.kernel.empty()) set.check_names(request);
    std::vector<KernelVariant> all = set.variants(problem);
    std::ranges::stable_sort(all, {}, &KernelVariant::scratch_size);
    return {std::move(all), "a simpler problem takes the call's place, and no rule applies to it"};
  }
  if (!request.kernel.empty()) return {{set.variants(problem, request).front()}, "it was named"};
  if (!request.params.empty()) {
    return {.variants = set.variants(problem, request),
            .reason = "under the given params the cost model estimates it fastest",
            .is_narrowed = true};
  }
  if (std::optional<Choice> choice = choose_by_rule(problem)) return std::move(*choice);

  const bool autotunes = config(call.operation).select == KernelSelect::Autotune;
  if (std::optional<Choice> choice = autotunes ? choose_as_tuned(problem) : std::nullopt) {
    return std::move(*choice);
  }
  return {set.variants(problem), "the cost model estimates it fastest", autotunes};
}

Choice Selector::tune(const std::shared_ptr<DeviceContext>& device,
                      const std::shared_ptr<const Problem>& problem) {
  const KernelSet& set = kernels(problem->operation);
  // The job keeps the device, and with it this selector.
  std::vector<KernelVariant> timed = run_interruptibly([this, &set, device, problem] {
    const std::scoped_lock lock{tuning_mutex_};
    std::vector<KernelVariant> variants = time_variants(device, set, *problem);
    const TunedEntry winner{variants.front().kernel, variants.front().params};
    for (const std::string& key : tuning_keys(*problem)) tuning_cache_.store(key, winner);
    return variants;
  });
  return {std::move(timed), "it was timed fastest"};
}

std::optional<Choice> Selector::choose_by_rule(const Problem& problem) {
  const std::vector<KernelRule>& rules = config(problem.operation).rules;
  const KernelRule* rule = find_rule(rules, device_.driver, problem.facts);
  if (rule == nullptr) return std::nullopt;
  const std::string name = rule->origin.empty() ? fmt::format("rule {}", rule - rules.data() + 1)
                                                : "the rule at " + rule->origin;
  Choice choice{{}, name + " matches"};
  try {
    choice.variants = kernels(problem.operation).variants(problem, {rule->kernel, rule->params});
  } catch (const Error& refusal) {
    if (is_for_dense_operands(*rule, problem, kernels(problem.operation))) return std::nullopt;
    fail(refusal.code(), "{}: {} matches, but {}", problem.operation.info.name, name,
         refusal.what());
  }
  if (rule->kernel.empty()) {
    choice.reason += ", and under its params the cost model estimates it fastest";
    choice.is_narrowed = true;
  } else {
    choice.variants.resize(1);
  }
  return choice;
}

std::optional<Choice> Selector::choose_as_tuned(const Problem& problem) {
  const KernelSet& set = kernels(problem.operation);
  for (const std::string& key : tuning_keys(problem)) {
    const std::optional<TunedEntry> tuned = tuning_cache_.find(key);
    if (!tuned) continue;
    Choice choice{set.variants(problem), "it is in the tuning cache"};
    std::optional<KernelVariant> first;
    try {
      first = set.variants(problem, {tuned->kernel, tuned->params}).front();
    } catch (const Error& refusal) {
      // To tune again would only take the bucket from the problem that it was tuned for.
      device_.settings.log(LogLevel::Debug, "not using a tuned result: {}", refusal.what());
      first = nearest_to(*tuned, choice.variants);
      choice.reason = first ? "it is the nearest to one in the tuning cache"
                            : "the tuned kernel cannot run it, and the cost model estimates it "
                              "fastest";
    }
    if (first) choice.variants.insert(choice.variants.begin(), std::move(*first));
    return choice;
  }
  return std::nullopt;
}

}  // namespace cubedock::detail
