#include "matmul/planner.hpp"

#include "execution/tensors/copy.hpp"
#include "matmul/rules.hpp"
#include "matmul/tuner.hpp"
#include "support/access.hpp"
#include "support/errand.hpp"
#include "support/fail.hpp"

#include <algorithm>
#include <cstring>
#include <string_view>
#include <type_traits>
#include <utility>

namespace cubedock::detail {
namespace {

/// A program that meets more problems than this starts its cache afresh.
constexpr std::size_t max_plans = 16384;
constexpr const char* by_cost_model = "the cost model estimates it fastest";

static_assert(std::has_unique_object_representations_v<cubedock_matmul_problem>);

std::string_view bytes_of(const cubedock_matmul_problem& problem) {
  return {reinterpret_cast<const char*>(&problem), sizeof problem};
}

/// Gives the memory that A and B now point at.
Buffer point_at_zero(StreamState& stream, MatmulCall& call) {
  Buffer zero = stream.allocate(16);
  fill(stream, detail::bytes_of(zero, 0, zero.size()), 0);
  call.operands[A].block = call.operands[B].block = Access::block(zero);
  return zero;
}

}  // namespace

bool MatmulPlanner::Key::operator==(const Key& other) const {
  return bytes_of(problem) == bytes_of(other.problem) && kernel == other.kernel &&
         params == other.params;
}

std::size_t MatmulPlanner::KeyHash::operator()(const Key& key) const {
  const std::hash<std::string_view> hash;
  std::size_t value = hash(bytes_of(key.problem));
  for (const auto& [name, text] : key.params) value = value * 31 + hash(text);
  return value;
}

MatmulPlanner::MatmulPlanner(const DeviceContext& device)
    : device_(device),
      kernels_(device.driver),
      tuning_cache_(device.driver, device.settings.log, device.settings.cache) {}

void MatmulPlanner::check_and_run(StreamState& stream, const Operands& operands,
                                  const MatmulOptions& options) {
  MatmulCall call = make_call(device_, *operands[D], *operands[A], *operands[B], options);
  if (call.is_empty) return kernels_.check_supports(DType{call.problem.input_dtype});
  if (!options.kernel.empty()) kernels_.check_names(options.kernel, options.params);

  // With no terms the problem is a stand-in, which no rule or named kernel was meant for.
  std::shared_ptr<const MatmulPlan> plan =
      call.has_no_terms ? frugal_plan(stream, call.problem) : nullptr;
  if (!plan) plan = plan_for(stream, {call.problem, options.kernel, options.params});
  calls_.remember(operands, options, call, plan);
  Buffer scratch;
  try {
    if (plan->scratch_size != 0) scratch = stream.allocate_scratch(plan->scratch_size);
  } catch (const Error& refusal) {
    if (refusal.code() != ErrorCode::OutOfMemory || plan->is_binding) throw;
    plan = frugal_plan(stream, call.problem);
    if (!plan) throw;
  }
  const Buffer zero = call.has_no_terms ? point_at_zero(stream, call) : Buffer{};
  issue(stream, call, plan->handle.get(), scratch, plan->description);
}

MatmulSelection MatmulPlanner::explain(const MatmulCall& call, const MatmulOptions& options) {
  const cubedock_matmul_problem& problem = call.problem;
  std::optional<Choice> choice;
  if (const auto frugal = call.has_no_terms ? frugal_variant(problem) : std::nullopt) {
    choice = {*frugal, "the product has no terms, so only the rest is computed", false};
  } else {
    choice = find_choice({problem, options.kernel, options.params});
  }
  std::vector<MatmulVariant> candidates = kernels_.variants(problem);
  if (!choice) {
    choice = {candidates.front(), by_cost_model, false};
    if (device_.settings.matmul.select == MatmulSelect::Autotune) {
      choice->reason += ", and the first call will tune the problem";
    }
  }
  return {std::move(choice->variant), std::move(choice->reason), std::move(candidates),
          condition_of(device_.driver, problem)};
}

MatmulSelection MatmulPlanner::tune(const std::shared_ptr<DeviceContext>& device,
                                    const cubedock_matmul_problem& problem) {
  std::vector<MatmulVariant> timed = run_interruptibly([this, device, problem] {
    const std::scoped_lock lock{tuning_mutex_};
    std::vector<MatmulVariant> variants = time_variants(device, kernels_, problem);
    tuning_cache_.store(tuning_key(problem), {variants.front().kernel, variants.front().params});
    return variants;
  });
  MatmulVariant best = timed.front();
  return {std::move(best), "it was timed fastest", std::move(timed),
          condition_of(device_.driver, problem)};
}

std::optional<MatmulPlanner::Choice> MatmulPlanner::find_choice(const Key& key) {
  const auto cheapest = [&](const std::string& kernel, const Parameters& params) {
    return kernels_.variants(key.problem, kernel, params).front();
  };
  if (!key.kernel.empty()) return Choice{cheapest(key.kernel, key.params), "it was named", true};

  const MatmulConfig& config = device_.settings.matmul;
  if (const MatmulRule* rule = find_rule(config.rules, device_.driver, key.problem)) {
    const std::string name = rule->origin.empty()
                                 ? fmt::format("rule {}", rule - config.rules.data() + 1)
                                 : "the rule at " + rule->origin;
    try {
      return Choice{cheapest(rule->kernel, rule->params), name + " matches", true};
    } catch (const Error& refusal) {
      fail(refusal.code(), "matmul: {} matches, but {}", name, refusal.what());
    }
  }

  if (config.select != MatmulSelect::Autotune) return std::nullopt;
  const std::optional<TunedEntry> tuned = tuning_cache_.find(tuning_key(key.problem));
  if (!tuned) return std::nullopt;
  try {
    return Choice{cheapest(tuned->kernel, tuned->params), "it is in the tuning cache", false};
  } catch (const Error& refusal) {
    device_.settings.log(LogLevel::Info, "not using a tuned result: {}", refusal.what());
    return std::nullopt;
  }
}

MatmulPlanner::Choice MatmulPlanner::choose(const std::shared_ptr<DeviceContext>& device,
                                            const Key& key) {
  if (std::optional<Choice> choice = find_choice(key)) return std::move(*choice);
  if (device_.settings.matmul.select == MatmulSelect::Autotune) {
    try {
      MatmulSelection tuned = tune(device, key.problem);
      return {std::move(tuned.chosen), std::move(tuned.reason), false};
    } catch (const Error& refusal) {
      if (refusal.code() != ErrorCode::OutOfMemory) throw;
      device_.settings.log(LogLevel::Warning, "not tuning {}: {}", describe(key.problem),
                           refusal.what());
    }
  }
  return {kernels_.variants(key.problem).front(), by_cost_model, false};
}

std::shared_ptr<const MatmulPlan> MatmulPlanner::plan_for(const StreamState& stream,
                                                          const Key& key) {
  check_not_forked();
  std::unique_lock lock{mutex_};
  if (const auto cached = plans_.find(key); cached != plans_.end()) return cached->second;
  lock.unlock();

  const Choice choice = choose(stream.shared_device(), key);
  std::string description;
  if (device_.is_watched()) {
    description = fmt::format("{} runs {}", describe(key.problem), describe(choice.variant));
    device_.settings.log(LogLevel::Debug, "{}: matmul of {}: {}", device_.driver.id, description,
                         choice.reason);
  }
  // A driver may compile for seconds. The job keeps the device, and with it this planner.
  auto handle = run_interruptibly([this, device = stream.shared_device(), key, choice] {
    return kernels_.create_plan(key.problem, choice.variant);
  });
  auto plan = std::make_shared<const MatmulPlan>(MatmulPlan{
      std::move(handle), choice.variant.scratch_size, choice.is_binding, std::move(description)});
  lock.lock();
  if (plans_.size() >= max_plans) plans_.clear();
  return plans_.try_emplace(key, std::move(plan)).first->second;
}

std::optional<MatmulVariant> MatmulPlanner::frugal_variant(
    const cubedock_matmul_problem& problem) const {
  const std::vector<MatmulVariant> all = kernels_.variants(problem);
  const auto variant = std::ranges::find(all, 0U, &MatmulVariant::scratch_size);
  return variant != all.end() ? std::optional{*variant} : std::nullopt;
}

std::shared_ptr<const MatmulPlan> MatmulPlanner::frugal_plan(
    const StreamState& stream, const cubedock_matmul_problem& problem) {
  const std::optional<MatmulVariant> variant = frugal_variant(problem);
  return variant ? plan_for(stream, {problem, variant->kernel, variant->params}) : nullptr;
}

}  // namespace cubedock::detail
