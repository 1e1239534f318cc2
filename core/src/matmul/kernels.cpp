#include "matmul/kernels.hpp"

#include "matmul/rules.hpp"
#include "support/fail.hpp"
#include "support/text.hpp"

#include <cubedock/sdk/detail/abi.hpp>

#include <fmt/ranges.h>

#include <algorithm>

namespace cubedock::detail {
namespace {

using sdk::detail::current;
using sdk::detail::from_abi;

/// The ABI's form of a kernel and parameters, which it points into.
struct Request {
  Request(const std::string& kernel, const Parameters& params)
      : entries(sdk::detail::to_abi(params)),
        abi{sizeof abi, kernel.c_str(), entries.data(), entries.size(), 0, 0} {}

  std::vector<cubedock_parameter> entries;
  cubedock_matmul_variant abi;
};

}  // namespace

Kernels::Kernels(const Driver& driver) : driver_(driver) {
  if (!driver.matmul) return;
  while (const auto* given = driver.matmul->kernel(driver.device(), list_.size())) {
    const cubedock_matmul_kernel kernel = current(given);
    MatmulKernelInfo& info = list_.emplace_back();
    info.name = kernel.name != nullptr ? kernel.name : "";
    info.description = kernel.description != nullptr ? kernel.description : "";
    info.params = from_abi(kernel.params, kernel.param_count);
    for (const DType dtype : all_dtypes) {
      if ((kernel.input_dtypes >> static_cast<unsigned>(dtype) & 1) != 0) {
        info.dtypes.push_back(dtype);
      }
    }
  }
}

void Kernels::check_supports(DType dtype) const {
  driver_.require(driver_.matmul, "matmul");
  const auto is_taken = [&](DType wanted) {
    return std::ranges::any_of(
        list_, [&](const auto& kernel) { return std::ranges::count(kernel.dtypes, wanted) != 0; });
  };
  if (is_taken(dtype)) return;
  std::vector<std::string_view> taken;
  for (const DType other : all_dtypes) {
    if (is_taken(other)) taken.push_back(to_string(other));
  }
  fail(ErrorCode::Unsupported, "matmul: {} does not support {}; it supports {}", driver_.id,
       to_string(dtype), fmt::join(taken, ", "));
}

std::vector<MatmulVariant> Kernels::variants(const cubedock_matmul_problem& problem) const {
  check_supports(DType{problem.input_dtype});
  return ask(problem, nullptr);
}

const MatmulKernelInfo& Kernels::check_names(const std::string& kernel,
                                             const Parameters& params) const {
  driver_.require(driver_.matmul, "matmul");
  std::vector<std::string> names;
  const auto info = std::ranges::find_if(
      list_, [&](const MatmulKernelInfo& other) { return same_word(other.name, kernel); });
  if (info == list_.end()) {
    for (const MatmulKernelInfo& other : list_) names.push_back(other.name);
    reject("{}: {}", driver_.id, unknown_word("kernel", kernel, names));
  }
  for (const auto& [name, description] : info->params) names.push_back(name);
  for (const auto& [name, value] : params) {
    if (info->params.contains(name)) continue;
    reject("{}: kernel '{}': {}", driver_.id, info->name, unknown_word("parameter", name, names));
  }
  return *info;
}

std::vector<MatmulVariant> Kernels::variants(const cubedock_matmul_problem& problem,
                                             const std::string& kernel,
                                             const Parameters& params) const {
  const Request request{check_names(kernel, params).name, params};
  return ask(problem, &request.abi);
}

std::vector<MatmulVariant> Kernels::ask(const cubedock_matmul_problem& problem,
                                        const cubedock_matmul_variant* request) const {
  std::vector<MatmulVariant> found;
  const auto add = [](void* context, const cubedock_matmul_variant* given) {
    const cubedock_matmul_variant variant = current(given);
    static_cast<std::vector<MatmulVariant>*>(context)->push_back(
        {variant.kernel, from_abi(variant.params, variant.param_count), variant.estimated_seconds,
         variant.scratch_size});
  };
  const std::string operation =
      fmt::format("run {} on {}",
                  request != nullptr ? fmt::format("kernel '{}'", request->kernel) : "any kernel",
                  describe(problem));
  driver_.call(operation, driver_.matmul->variants, driver_.device(), &problem, request, +add,
               &found);
  if (found.empty()) {
    fail(ErrorCode::Unsupported, "{}: cannot {}: it has no variant", driver_.id, operation);
  }
  std::ranges::stable_sort(found, {}, &MatmulVariant::seconds);
  return found;
}

Owned<cubedock_matmul_plan> Kernels::create_plan(const cubedock_matmul_problem& problem,
                                                 const MatmulVariant& variant) const {
  const Request request{variant.kernel, variant.params};
  return driver_.create("prepare " + describe(variant), driver_.matmul->destroy_plan,
                        driver_.matmul->create_plan, driver_.device(), &problem, &request.abi);
}

std::string describe(const MatmulVariant& variant) {
  std::vector<std::string> entries;
  for (const auto& [name, value] : variant.params) {
    entries.push_back(fmt::format("{}: {}", name, value));
  }
  return fmt::format("{} {{{}}}", variant.kernel, fmt::join(entries, ", "));
}

}  // namespace cubedock::detail
