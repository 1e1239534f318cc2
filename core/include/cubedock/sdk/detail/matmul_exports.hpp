// The C table of the matmul extension, over a device's kernels. Private to the SDK.
#pragma once

#include <cubedock/sdk/detail/handles.hpp>
#include <cubedock/sdk/matmul.hpp>

#include <algorithm>
#include <bit>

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

inline constexpr cubedock_matmul_extension matmul_table{
    .struct_size = sizeof(cubedock_matmul_extension),
    .kernel = [](auto* device,
                 auto index) { return as<OpenDevice>(device).kernels.exported(index); },
    .variants =
        [](auto* device, auto* given, auto* request, auto add, auto* context, auto* error) {
          return guarded(error, [&] {
            const MatmulProblem problem = from_abi(given);
            as<OpenDevice>(device).kernels.list_variants(problem, problem.input, request, add,
                                                         context);
          });
        },
    .create_plan =
        [](auto* device, auto* problem, auto* variant, auto** plan, auto* error) {
          return guarded(error, [&] {
            give(as<OpenDevice>(device).kernels.create_plan(from_abi(problem), variant), plan);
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
