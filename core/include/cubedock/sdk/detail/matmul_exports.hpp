// The C table of the matmul extension, over a device's kernels. Private to the SDK.
#pragma once

#include <cubedock/sdk/detail/handles.hpp>
#include <cubedock/sdk/matmul.hpp>
#include <cubedock/sdk/parameters.hpp>

#include <algorithm>
#include <bit>
#include <string>
#include <vector>

namespace cubedock::sdk::detail {

inline MatmulProblem from_abi(const cubedock_matmul_problem* given) {
  const cubedock_matmul_problem p = current(given);
  const auto matrix = [](const cubedock_matrix& m) { return std::bit_cast<Matrix>(m); };
  const MatmulProblem problem{.input = DType{p.input_dtype},
                              .output = DType{p.output_dtype},
                              .precision = Precision{p.precision},
                              .activation = Activation{p.activation},
                              .batch = p.batch,
                              .m = p.m,
                              .n = p.n,
                              .k = p.k,
                              .a = matrix(p.a),
                              .b = matrix(p.b),
                              .c = matrix(p.c),
                              .d = matrix(p.d),
                              .bias = matrix(p.bias),
                              .scale_a = matrix(p.scale_a),
                              .scale_b = matrix(p.scale_b)};
  if (std::max(problem.input, problem.output) > DType::I32 ||
      problem.activation > Activation::Silu || problem.precision > Precision::Split) {
    refuse("the problem has a type, activation or precision that is newer than this plugin");
  }
  return problem;
}

/// Keeps the variants that agree with `fixed`, or says which value none of them has.
inline void keep_matching(std::vector<MatmulVariant>& variants, const Parameters& fixed) {
  std::vector<std::string> matched;
  for (const auto& [name, value] : fixed) {
    std::vector<std::string> offered;
    std::erase_if(variants, [&, &name = name, &value = value](MatmulVariant& variant) {
      const std::string& own = variant.params[name];
      if (std::ranges::find(offered, own) == offered.end()) offered.push_back(own);
      return own != value;
    });
    if (variants.empty()) {
      refuse(name + " cannot be " + value + " for this problem" +
             (matched.empty() ? "" : " with " + join(matched)) + "; it may be " + join(offered));
    }
    matched.push_back(std::string{name}.append(" = ").append(value));
  }
}

inline std::vector<MatmulVariant> variants_of(const ListedKernel& listed,
                                              const MatmulProblem& problem,
                                              const Parameters& fixed) {
  if (std::ranges::find(listed.info.dtypes, problem.input) == listed.info.dtypes.end()) {
    refuse("it does not take " + std::string{to_string(problem.input)});
  }
  auto variants = listed.kernel->variants(problem, fixed);
  if (variants.empty()) refuse("it has no variant for this problem");
  keep_matching(variants, fixed);
  return variants;
}

inline ListedKernel& find_kernel(cubedock_device* device, const std::string& name) {
  for (const auto& listed : as<OpenDevice>(device).kernels) {
    if (listed->info.name == name) return *listed;
  }
  throw Error(ErrorCode::InvalidArgument, "unknown kernel '" + name + "'");
}

inline cubedock_status list_variants(cubedock_device* device, const cubedock_matmul_problem* given,
                                     const cubedock_matmul_variant* request,
                                     void (*add)(void*, const cubedock_matmul_variant*),
                                     void* context, cubedock_error* error) noexcept {
  return guarded(error, [&] {
    const MatmulProblem problem = from_abi(given);
    const auto report = [&](const ListedKernel& listed, const Parameters& fixed) {
      for (const MatmulVariant& variant : variants_of(listed, problem, fixed)) {
        const auto parameters = to_abi(variant.params);
        const cubedock_matmul_variant exported{sizeof exported,           listed.exported.name,
                                               parameters.data(),         parameters.size(),
                                               variant.estimated_seconds, variant.scratch_size};
        add(context, &exported);
      }
    };
    if (request != nullptr) {
      const auto wanted = current(request);
      report(find_kernel(device, wanted.kernel), from_abi(wanted.params, wanted.param_count));
      return;
    }
    const auto& kernels = as<OpenDevice>(device).kernels;
    std::vector<std::string> reasons;
    for (const auto& listed : kernels) {
      try {
        report(*listed, {});
      } catch (const Error& refusal) {
        if (refusal.code() != ErrorCode::Unsupported) throw;
        reasons.push_back(listed->info.name + ": " + refusal.what());
      }
    }
    if (reasons.size() == kernels.size()) refuse(join(reasons, "; "));
  });
}

inline constexpr cubedock_matmul_extension matmul_table{
    .struct_size = sizeof(cubedock_matmul_extension),
    .kernel = [](cubedock_device* device, std::uint64_t index) -> const cubedock_matmul_kernel* {
      const auto& kernels = as<OpenDevice>(device).kernels;
      return index < kernels.size() ? &kernels[index]->exported : nullptr;
    },
    .variants = list_variants,
    .create_plan =
        [](cubedock_device* device, const cubedock_matmul_problem* problem,
           const cubedock_matmul_variant* given, cubedock_matmul_plan** plan,
           cubedock_error* error) {
          return guarded(error, [&] {
            const auto variant = current(given);
            const Parameters parameters = from_abi(variant.params, variant.param_count);
            MatmulKernel& kernel = *find_kernel(device, variant.kernel).kernel;
            give(kernel.create_plan(from_abi(problem), parameters), plan);
          });
        },
    .destroy_plan = destroy<cubedock_matmul_plan>,
    .run =
        [](cubedock_stream* stream, cubedock_matmul_plan* plan,
           const cubedock_matmul_arguments* given, cubedock_error* error) {
          return guarded(error, [&] {
            const auto x = current(given);
            as<MatmulPlan>(plan).run(
                as<Stream>(stream),
                {x.alpha, x.beta, from_abi(x.a), from_abi(x.b), from_abi(x.c), from_abi(x.d),
                 from_abi(x.bias), from_abi(x.scale_a), from_abi(x.scale_b), from_abi(x.scratch)});
          });
        },
};

}  // namespace cubedock::sdk::detail
