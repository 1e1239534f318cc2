// The launches of one tiled product, worked out once but for the addresses.
#pragma once

#include "matmul/hopper/feed.hpp"

#include <cubedock/sdk/matmul.hpp>

namespace cubedock::gpu::hopper {

/// Repacks the operands that need it, multiplies, and adds slices that went to scratch memory.
class Plan final : public sdk::MatmulPlan {
 public:
  Plan(Device& device, const Machine& machine, const sdk::MatmulProblem& problem,
       const Tiling& tiling);

  void run(sdk::Stream& stream, const sdk::MatmulArguments& given) const override;

 private:
  void plan_stores();
  void plan_sum();
  [[nodiscard]] Epilogue bind_epilogue(const sdk::MatmulArguments& arguments) const;

  Device& device_;
  Tiling tiling_;
  Product product_;
  Geometry geometry_;
  Feed feed_;
  Step<MatmulArguments> matmul_;
  Step<SumArguments> sum_;
};

}  // namespace cubedock::gpu::hopper
