// The launches of one tiled product, worked out once but for the addresses.
#pragma once

#include "launch_sequence.hpp"
#include "matmul/hopper/tiling.hpp"

#include <cubedock/sdk/matmul.hpp>

namespace cubedock::gpu::hopper {

/// Repacks the operands that need it, multiplies, and adds slices that went to scratch memory.
class Plan final : public sdk::MatmulPlan {
 public:
  Plan(Device& device, const sdk::MatmulProblem& problem, const Tiling& tiling);

  void run(sdk::Stream& stream, const sdk::MatmulArguments& given) const override;

 private:
  /// A kernel with its arguments, which lack their addresses.
  template <class Arguments>
  struct Step {
    FunctionHandle function = nullptr;  ///< Null for a step that is not needed.
    Launch shape;
    Arguments arguments{};
  };

  void plan_repack();
  void plan_loads();
  void plan_stores();
  void plan_sum();
  [[nodiscard]] Epilogue bind_epilogue(const sdk::MatmulArguments& arguments) const;

  Device& device_;
  Tiling tiling_;
  Product product_;
  Geometry geometry_;
  Step<RepackArguments> repack_;
  Step<MatmulArguments> matmul_;
  Step<SumArguments> sum_;
  mutable LaunchSequence launches_;
};

}  // namespace cubedock::gpu::hopper
