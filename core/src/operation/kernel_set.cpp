#include "operation/kernel_set.hpp"

#include "execution/kernels/missing_target.hpp"
#include "operation/portable.hpp"
#include "support/fail.hpp"
#include "support/text.hpp"

#include <cubedock/words.hpp>

#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <set>

namespace cubedock::detail {

KernelSet::KernelSet(const DeviceContext& device, const Operation& operation)
    : device_(device),
      operation_(operation),
      list_(operation.kernels(device)),
      own_count_(list_.size()) {
  for (KernelInfo& kernel : operation.portable_kernels()) {
    std::erase_if(kernel.dtypes,
                  [&](DType dtype) { return !has_kernels_for(device.driver, dtype); });
    const auto has_its_name = [&](const KernelInfo& own) {
      return same_word(own.name, kernel.name);
    };
    if (kernel.dtypes.empty() || std::ranges::any_of(list_, has_its_name)) continue;
    list_.push_back(std::move(kernel));
  }
}

void KernelSet::check_supports(DType dtype) const {
  require_any();
  const auto is_taken = [&](DType wanted) {
    return std::ranges::any_of(list_, [&](const auto& kernel) { return takes(kernel, wanted); });
  };
  if (is_taken(dtype)) return;
  std::vector<std::string_view> taken;
  for (const DType other : all_dtypes) {
    if (is_taken(other)) taken.push_back(to_string(other));
  }
  fail(ErrorCode::Unsupported, "{}: {} does not support {}; it supports {}", operation_.info.name,
       device_.driver.id, to_string(dtype), fmt::join(taken, ", "));
}

const KernelInfo& KernelSet::check_names(const KernelRequest& request) const {
  require_any();
  std::vector<std::string> names;
  const auto info = std::ranges::find_if(
      list_, [&](const KernelInfo& other) { return same_word(other.name, request.kernel); });
  if (info == list_.end()) {
    for (const KernelInfo& other : list_) names.push_back(other.name);
    reject("{}: {}", device_.driver.id, unknown_word("kernel", request.kernel, names));
  }
  for (const auto& [name, description] : info->params) names.push_back(name);
  for (const auto& [name, value] : request.params) {
    if (info->params.contains(name)) continue;
    reject("{}: kernel '{}': {}", device_.driver.id, info->name,
           unknown_word("parameter", name, names));
  }
  return *info;
}

std::vector<KernelVariant> KernelSet::variants(const Problem& problem) const {
  check_supports(dtype_in(problem.facts));
  return ask(problem, {});
}

std::vector<KernelVariant> KernelSet::variants(const Problem& problem,
                                               const KernelRequest& request) const {
  if (request.kernel.empty()) return variants_with(problem, request.params);
  return ask(problem, {check_names(request).name, request.params});
}

PreparedCall KernelSet::prepare(const std::shared_ptr<DeviceContext>& device,
                                const Problem& problem, const KernelVariant& variant) const {
  std::unique_ptr<Plan> plan;
  if (is_portable(variant.kernel)) {
    for (auto& [listed, steps, make_steps] : problem.portable_variants(device_.driver)) {
      if (listed.kernel != variant.kernel || listed.params != variant.params) continue;
      plan = plan_steps(device, problem, make_steps ? make_steps() : std::move(steps));
    }
  }
  if (!plan) plan = problem.create_plan(device_, variant);
  const std::uint64_t scratch_size = std::max(variant.scratch_size, plan->scratch_size);
  return {.plan = std::move(plan), .scratch_size = scratch_size};
}

bool KernelSet::is_portable(std::string_view kernel) const {
  return std::ranges::count(std::span{list_}.subspan(own_count_), kernel, &KernelInfo::name) != 0;
}

void KernelSet::require_any() const {
  if (list_.empty()) fail_without_kernel(device_.driver, operation_.info.name);
}

void KernelSet::check_parameter_names(const Parameters& params) const {
  require_any();
  std::set<std::string> names;
  for (const KernelInfo& kernel : list_) {
    for (const auto& [name, description] : kernel.params) names.insert(name);
  }
  for (const auto& [name, value] : params) {
    if (names.contains(name)) continue;
    reject("{}: {}", device_.driver.id,
           unknown_word("parameter", name, std::vector(names.begin(), names.end())));
  }
}

std::vector<KernelVariant> KernelSet::variants_with(const Problem& problem,
                                                    const Parameters& params) const {
  check_parameter_names(params);
  const std::vector<KernelVariant> unfixed = variants(problem);
  std::vector<KernelVariant> found;
  Parameters honoured;
  std::map<std::string, Error> refusals;  // By parameter.
  for (const KernelInfo& kernel : list_) {
    if (std::ranges::count(unfixed, kernel.name, &KernelVariant::kernel) == 0) continue;
    KernelRequest request{kernel.name, params};
    std::erase_if(request.params,
                  [&](auto& entry) { return !kernel.params.contains(entry.first); });
    try {
      const std::vector<KernelVariant> own = ask(problem, request);
      found.insert(found.end(), own.begin(), own.end());
      honoured.merge(request.params);
    } catch (const Error& refusal) {
      // A value that is wrong for one kernel may be right for another.
      const ErrorCode code = refusal.code();
      if (code != ErrorCode::Unsupported && code != ErrorCode::InvalidArgument) throw;
      if (request.params.empty()) throw;
      for (const auto& [name, value] : request.params) refusals.emplace(name, refusal);
    }
  }
  // Kernels that lack a parameter must not hide a value that all those with it refuse.
  for (const auto& [name, refusal] : refusals) {
    if (!honoured.contains(name)) throw Error(refusal);
  }
  if (found.empty()) return unfixed;
  std::ranges::stable_sort(found, {}, &KernelVariant::seconds);
  return found;
}

std::vector<KernelVariant> KernelSet::ask(const Problem& problem,
                                          const KernelRequest& request) const {
  std::vector<KernelVariant> found = request.kernel.empty() ? ask_any(problem)
                                     : is_portable(request.kernel)
                                         ? ask_portable(problem, request)
                                         : problem.variants(device_, request);
  if (found.empty()) {
    fail(ErrorCode::Unsupported,
         "{}: cannot run {} on {}: it has no such variant for these sizes and strides",
         device_.driver.id,
         request.kernel.empty() ? "any kernel" : describe({request.kernel, request.params}),
         problem.facts.describe());
  }
  std::ranges::stable_sort(found, {}, &KernelVariant::seconds);
  return found;
}

std::vector<KernelVariant> KernelSet::ask_any(const Problem& problem) const {
  const DType dtype = dtype_in(problem.facts);
  std::vector<KernelVariant> found;
  try {
    if (std::ranges::any_of(std::span{list_}.first(own_count_),
                            [&](const KernelInfo& kernel) { return takes(kernel, dtype); })) {
      found = problem.variants(device_, {});
    }
  } catch (const Error& refusal) {
    if (refusal.code() == ErrorCode::Unsupported) found = ask_portable(problem, {});
    if (found.empty()) throw;
  }
  return found.empty() ? ask_portable(problem, {}) : found;
}

std::vector<KernelVariant> KernelSet::ask_portable(const Problem& problem,
                                                   const KernelRequest& request) const {
  std::vector<KernelVariant> found;
  if (list_.size() == own_count_) return found;
  const DType dtype = dtype_in(problem.facts);
  for (auto& [variant, steps, make_steps] : problem.portable_variants(device_.driver)) {
    if (!is_portable(variant.kernel) || !agree(variant, request) ||
        !takes(*std::ranges::find(list_, variant.kernel, &KernelInfo::name), dtype)) {
      continue;
    }
    variant.scratch_size = std::max(variant.scratch_size, scratch_size_of(steps));
    found.push_back(std::move(variant));
  }
  return found;
}

bool takes(const KernelInfo& kernel, DType dtype) {
  return std::ranges::count(kernel.dtypes, dtype) != 0;
}

DType dtype_in(const Facts& facts) { return from_string<DType>("dtype", facts.text("dtype")); }

std::string describe(const KernelVariant& variant) {
  std::vector<std::string> entries;
  for (const auto& [name, value] : variant.params) {
    entries.push_back(fmt::format("{}: {}", name, value));
  }
  return fmt::format("{} {{{}}}", variant.kernel, fmt::join(entries, ", "));
}

}  // namespace cubedock::detail
