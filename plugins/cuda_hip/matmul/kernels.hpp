// The kernels for plain units, which run on every card and take every type and stride.
#pragma once

#include "cuda_hip/device.hpp"
#include "cuda_hip/matmul/tile_kernel.hpp"

#include <cubedock/sdk/matmul.hpp>

#include <memory>

namespace cubedock::gpu {

[[nodiscard]] std::shared_ptr<sdk::MatmulKernel> make_tiled_kernel(Device& device);
[[nodiscard]] std::shared_ptr<sdk::MatmulKernel> make_few_rows_kernel(Device& device);
[[nodiscard]] std::shared_ptr<sdk::MatmulKernel> make_tiny_kernel(Device& device);

[[nodiscard]] inline sdk::MatmulKernels make_plain_kernels(Device& device) {
  return {make_tiled_kernel(device), make_few_rows_kernel(device), make_tiny_kernel(device)};
}

/// For any kernel on the main loop of `tiled`. `rate` is a multiprocessor's multiply-adds a cycle.
[[nodiscard]] TileForm staged_form(DType input, const TileShape& shape, int units,
                                   std::uint64_t resident_cubes);
[[nodiscard]] Cycles staged_step_cycles(const sdk::MatmulProblem& problem, const TileShape& shape,
                                        double rate);

/// The types under the names that the lists of compiled forms use.
namespace dtypes {
inline constexpr DType f32 = DType::F32, f16 = DType::F16, bf16 = DType::BF16, f64 = DType::F64,
                       e4m3 = DType::E4M3, i8 = DType::I8;
}  // namespace dtypes

}  // namespace cubedock::gpu
