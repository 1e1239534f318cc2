#include "api/registry.hpp"
#include "operation/device_state.hpp"
#include "operation/example.hpp"
#include "operation/rules.hpp"
#include "operation/tuning/trial.hpp"
#include "support/access.hpp"
#include "support/fail.hpp"

#include <cubedock/layout_policy.hpp>
#include <cubedock/operation.hpp>
#include <cubedock/words.hpp>

#include <algorithm>
#include <functional>
#include <numeric>

namespace cubedock {

using namespace detail;

namespace {

/// As many as a benchmark rotates through.
constexpr std::uint64_t max_trial_sets = 512;

const Operation& operation_of(const OperationInfo& info) {
  for (const Operation* operation : registered_operations()) {
    if (&operation->info == &info) return *operation;
  }
  reject("'{}' is not one of list_operations()", info.name);
}

Example example_of(const Facts& facts) {
  const Operation& operation = operation_of(facts.operation());
  return operation.example(completed(operation, facts));
}

/// Pads the rows of a dense layout, whichever of its axes they run along.
void pad(TensorLayout& layout, const MemoryLayoutPolicy& policy) {
  const Extents dense = view_of(layout).strides;
  std::vector<std::size_t> order(layout.shape.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater{}, [&](std::size_t axis) { return dense[axis]; });
  Shape stored;
  for (const std::size_t axis : order) stored.push_back(layout.shape[axis]);
  const Strides padded = policy.strides({layout.dtype, stored});
  layout.strides.resize(order.size());
  for (std::size_t i = 0; i < order.size(); ++i) layout.strides[order[i]] = padded[i];
}

ExampleCall example_on(const DeviceState& device, const Facts& facts,
                       std::optional<MemoryLayout> layout) {
  Example example = example_of(facts);
  if (const MemoryConfig& memory = device.settings.memory;
      layout.value_or(memory.layout) == MemoryLayout::Pitched) {
    const PitchedMemoryLayoutPolicy policy{device.driver.info.alignment, memory.pitch_alignment};
    for (std::optional<TensorLayout>& operand : example.operands) {
      if (operand) pad(*operand, policy);
    }
  }
  return {operation_of(facts.operation()), std::move(example)};
}

Lowering lower_for_trial(const DeviceState& device, const Facts& facts) {
  const ExampleCall example = example_on(device, facts, MemoryLayout::Contiguous);
  Lowering lowering = device.planner.check(example.call({}));
  if (lowering.is_empty) reject("{}: the result has no element to try", facts.operation().name);
  return lowering;
}

}  // namespace

struct detail::TrialState {
  TrialState(std::shared_ptr<StreamState> own_stream, const Facts& facts)
      : stream(std::move(own_stream)),
        lowering(lower_for_trial(device_of(*stream), facts)),
        trial(*stream, *lowering.problem, lowering.outer) {
    trial.add_sets_past_cache(max_trial_sets);
    for (std::size_t set = 0; set < trial.set_count(); ++set) {
      calls.push_back(example_on(device_of(*stream), facts, MemoryLayout::Contiguous));
      calls.back().place(trial.memory(set));
    }
  }

  std::shared_ptr<StreamState> stream;
  Lowering lowering;
  Trial trial;
  std::vector<ExampleCall> calls;
};

std::span<const OperationInfo* const> list_operations() {
  // It is never destroyed, since a static destructor may yet load a config.
  static const auto& all = *[] {
    auto* infos = new std::vector<const OperationInfo*>;
    for (const Operation* operation : registered_operations()) infos->push_back(&operation->info);
    return infos;
  }();
  return all;
}

const OperationInfo& find_operation(std::string_view name) {
  std::vector<std::string_view> names;
  for (const OperationInfo* operation : list_operations()) names.push_back(operation->name);
  return *list_operations()[find_word("operation", name, names)];
}

const std::vector<KernelInfo>& kernels_of(const Device& device, const OperationInfo& operation) {
  return Access::state(device)->planner.selector.kernels(operation_of(operation)).list();
}

void check_rules(const Device& device) {
  DeviceState& state = *Access::state(device);
  Selector& selector = state.planner.selector;
  for (const Operation* operation : registered_operations()) {
    const std::vector<KernelRule>& rules = selector.config(*operation).rules;
    for (std::size_t i = 0; i < rules.size(); ++i) {
      try {
        check_rule(rules[i], state.driver, *operation, selector.kernels(*operation));
      } catch (const Error& refusal) {
        const std::string place = fmt::format("{}.rules[{}]", operation->info.name, i);
        fail(refusal.code(), "{}: {}", rules[i].origin.empty() ? place : rules[i].origin,
             refusal.what());
      }
    }
  }
}

Facts complete_facts(Facts facts) {
  const Operation& operation = operation_of(facts.operation());
  return completed(operation, std::move(facts));
}

OperationWork work_of(const Facts& facts) {
  const Example example = example_of(facts);
  OperationWork work{example.operation_count};
  for (const std::optional<TensorLayout>& operand : example.operands) {
    if (!operand) continue;
    work.byte_count +=
        std::accumulate(operand->shape.begin(), operand->shape.end(),
                        static_cast<double>(size_of(operand->dtype)), std::multiplies<double>{});
  }
  return work;
}

KernelSelection explain_operation(const Device& device, const Facts& facts,
                                  const KernelRequest& request,
                                  std::optional<MemoryLayout> layout) {
  DeviceState& state = *Access::state(device);
  return state.planner.explain(example_on(state, facts, layout).call(request));
}

KernelSelection tune_operation(const Device& device, const Facts& facts) {
  const std::shared_ptr<DeviceState>& state = Access::state(device);
  return state->planner.tune(state, example_on(*state, facts, {}).call({}));
}

OperationTrial::OperationTrial(const Stream& stream, const Facts& facts)
    : state_(std::make_shared<TrialState>(Access::state(stream), facts)) {}

std::size_t OperationTrial::set_count() const { return held(state_)->trial.set_count(); }

void OperationTrial::run(const Stream& stream, std::size_t set,
                         const KernelRequest& request) const {
  if (set >= set_count()) reject("the trial has {} sets, and no set {}", set_count(), set);
  StreamState& target = *Access::state(stream);
  device_of(target).planner.run(target,
                                state_->calls[set].call(request, state_->trial.call(set).scalars));
}

void OperationTrial::reset() const { held(state_)->trial.reset(); }

CheckVerdict OperationTrial::check() const { return held(state_)->trial.check(); }

}  // namespace cubedock
