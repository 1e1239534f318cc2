#include "operation/planner.hpp"

#include "operation/operands.hpp"
#include "operation/rules.hpp"
#include "support/errand.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

namespace cubedock::detail {
namespace {

constexpr const char* nothing_runs = "the result has no element";

}  // namespace

[[gnu::always_inline]] inline std::shared_ptr<const PreparedCall> Planner::look_up(
    const StreamState& stream, const Call& call, Preference preference) {
  const CallKey key{call, preference};
  std::shared_ptr<const PreparedCall> prepared = calls_.find(key);
  if (!prepared) [[unlikely]] {
    prepared = calls_.store(key, prepare(stream.shared_device(), call, preference));
  }
  return prepared;
}

void Planner::run(StreamState& stream, const Call& call) {
  check_not_forked();
  check_memory(device_, call);
  std::shared_ptr<const PreparedCall> prepared = look_up(stream, call, Preference::Fastest);
  if (!prepared->plan) return;
  Buffer scratch;
  try {
    if (prepared->scratch_size != 0) scratch = stream.allocate_scratch(prepared->scratch_size);
  } catch (const Error& refusal) {
    if (refusal.code() != ErrorCode::OutOfMemory) throw;
    const std::uint64_t refused = prepared->scratch_size;
    prepared = look_up(stream, call, Preference::LeastScratch);
    if (prepared->scratch_size >= refused) throw;
    if (prepared->scratch_size != 0) scratch = stream.allocate_scratch(prepared->scratch_size);
  }
  issue(stream, call, *prepared, scratch);
}

Lowering Planner::check(const Call& call) const {
  check_memory(device_, call);
  return check_and_lower(call);
}

KernelSelection Planner::explain(const Call& call) {
  const auto [problem, outer, is_empty] = check(call);
  if (is_empty) return {.reason = nothing_runs};
  Choice choice = selector.choose(call, *problem);
  if (choice.awaits_tuning) choice.reason += ", and the first call will tune the problem";
  const KernelVariant& chosen = choice.variants.front();
  const KernelSet& set = selector.kernels(call.operation);
  std::vector<KernelVariant> candidates =
      choice.is_narrowed ? choice.variants : set.variants(*problem);
  // Beside the device's own kernels, a portable one is a candidate only once it is named.
  if (set.is_portable(chosen.kernel) && !set.is_portable(candidates.front().kernel)) {
    std::ranges::copy(set.variants(*problem, {chosen.kernel}), std::back_inserter(candidates));
    std::ranges::stable_sort(candidates, {}, &KernelVariant::seconds);
  }
  return {chosen, std::move(choice.reason), std::move(candidates),
          condition_of(device_.driver, problem->facts)};
}

KernelSelection Planner::tune(const std::shared_ptr<DeviceContext>& device, const Call& call) {
  const auto [problem, outer, is_empty] = check(call);
  if (is_empty) return {.reason = nothing_runs};
  const Choice choice = selector.tune(device, problem);
  return {choice.variants.front(), choice.reason, choice.variants,
          condition_of(device_.driver, problem->facts)};
}

PreparedCall Planner::prepare(const std::shared_ptr<DeviceContext>& device, const Call& call,
                              Preference preference) {
  Lowering lowering = check_and_lower(call);
  const std::shared_ptr<const Problem>& problem = lowering.problem;
  if (lowering.is_empty) {
    selector.kernels(call.operation).check_supports(dtype_in(problem->facts));
    return {};
  }

  Choice choice = preference == Preference::Fastest ? choose_or_tune(device, call, problem)
                                                    : selector.choose(call, *problem);
  if (preference == Preference::LeastScratch) {
    std::ranges::stable_sort(choice.variants, {}, &KernelVariant::scratch_size);
    choice.reason = "of the variants that may run, it needs the least scratch memory";
  }
  const KernelVariant& variant = choice.variants.front();
  std::string description;
  if (device_.is_watched()) {
    description = fmt::format("{} runs {}", problem->facts.describe(), describe(variant));
    device_.settings.log(LogLevel::Debug, "{}: {} of {}: {}", device_.driver.id,
                         call.operation.info.name, description, choice.reason);
  }
  // A driver may compile for seconds.
  const KernelSet& set = selector.kernels(call.operation);
  PreparedCall prepared = run_interruptibly(
      [&set, device, problem, variant] { return set.prepare(device, *problem, variant); });
  prepared.outer = std::move(lowering.outer);
  prepared.description = std::move(description);
  return prepared;
}

Choice Planner::choose_or_tune(const std::shared_ptr<DeviceContext>& device, const Call& call,
                               const std::shared_ptr<const Problem>& problem) {
  Choice choice = selector.choose(call, *problem);
  if (!choice.awaits_tuning) return choice;
  const Log& log = device_.settings.log;
  const std::string subject =
      fmt::format("{} of {}", call.operation.info.name, problem->facts.describe());
  log(LogLevel::Info, "{}: tuning {}", device_.driver.id, subject);
  try {
    return selector.tune(device, problem);
  } catch (const Error& refusal) {
    if (refusal.code() != ErrorCode::OutOfMemory) throw;
    log(LogLevel::Warning, "not tuning {}: {}", subject, refusal.what());
    return choice;
  }
}

}  // namespace cubedock::detail
