// Finds the Hopper kernels in their embedded images.
#pragma once

#include "cuda_hip/device.hpp"

#include <cubedock/sdk/matmul.hpp>

#include <span>

namespace cubedock::gpu::hopper {

/// How the tensor cores work on a problem.
enum class Family {
  Direct,    ///< f16, bf16 and tf32.
  Promoted,  ///< e4m3 and split f32, whose partial sums leave the tensor cores.
  Integer,
  Double,  ///< f64 and full f32, which `dmma` multiplies.
};

[[nodiscard]] bool is_split(const sdk::MatmulProblem& problem);
[[nodiscard]] Family family_of(const sdk::MatmulProblem& problem);

/// The values of `tile_n` that were compiled for that `tile_m`, in rising order.
[[nodiscard]] std::span<const unsigned> widths_of(Family family, unsigned height);

[[nodiscard]] FunctionHandle find_matmul(Device& device, Family family, unsigned height,
                                         unsigned width);
[[nodiscard]] FunctionHandle find_dmma(Device& device, DType input, unsigned width);
[[nodiscard]] FunctionHandle find_repack(Device& device, const sdk::MatmulProblem& problem);
[[nodiscard]] FunctionHandle find_sum_slices(Device& device, Family family);

}  // namespace cubedock::gpu::hopper
