// A problem in the portable kernels' terms, and the plan that launches one of them.
#pragma once

#include "cuda_hip/device.hpp"
#include "cuda_hip/kernels/matmul_parameters.hpp"

#include <cubedock/sdk/matmul.hpp>

#include <cstdint>

namespace cubedock::gpu {

/// How a kernel reads A, and B. Neither has data yet.
[[nodiscard]] Factor left_factor(const sdk::MatmulProblem& problem);
[[nodiscard]] Factor right_factor(const sdk::MatmulProblem& problem);

/// Whether it cannot be read four elements at a time.
[[nodiscard]] bool is_gathered(const Factor& factor, DType input);

/// Refuses a problem in which A or B has no stride of 1.
void require_contiguous_lines(const sdk::MatmulProblem& problem);

/// The number of tiles in all the matrices of D.
[[nodiscard]] std::uint64_t tile_count(const sdk::MatmulProblem& problem, const TileShape& shape);

/// All that does not change from call to call.
[[nodiscard]] MatmulParameters make_parameters(const sdk::MatmulProblem& problem,
                                               const TileShape& shape, std::uint64_t split_k = 1);

/// Fills in the operands' addresses and the coefficients.
void bind(MatmulParameters& p, const sdk::MatmulArguments& arguments);

class Plan final : public sdk::MatmulPlan {
 public:
  /// With `transposed`, `parameters` describe the transposed problem.
  Plan(FunctionHandle function, const Launch& launch, const MatmulParameters& parameters,
       bool transposed = false)
      : function_(function), launch_(launch), parameters_(parameters), transposed_(transposed) {}

  void run(sdk::Stream& stream, const sdk::MatmulArguments& given) const override;

 private:
  FunctionHandle function_;
  Launch launch_;
  MatmulParameters parameters_;
  bool transposed_;
};

}  // namespace cubedock::gpu
