#include "matmul/mma.hpp"

#include "cuda_hip/matmul/kernels.hpp"
#include "cuda_hip/matmul/plan.hpp"
#include "cuda_hip/matmul/tile_kernel.hpp"
#include "cuda_hip/matmul/tiny.hpp"
#include "kernels/mma_shapes.hpp"

CUBEDOCK_DECLARE_IMAGE(mma);
CUBEDOCK_DECLARE_IMAGE(tiny_mma);

namespace cubedock::gpu {
namespace {

class MmaKernel final : public TileKernel {
 public:
  using TileKernel::TileKernel;

 private:
  void check(const sdk::MatmulProblem& problem) const override {
    require_contiguous_lines(problem);
    if (problem.k > 1U << 30) sdk::refuse("k must be at most 2^30");
  }

  [[nodiscard]] Cycles step_cycles(const sdk::MatmulProblem& problem, const TileForm& form,
                                   std::uint64_t stages) const override {
    const TileShape& shape = form.shape;
    const double rate =
        size_of(problem.input) > 2 ? 2 * figures().f64_rate : figures().f16_matrix_rate;
    const auto staging = [&](const Factor& factor, std::uint64_t length, int extent) {
      const auto filled = static_cast<double>(std::min<std::uint64_t>(length, extent));
      return shape.k * (factor.alignment >= 16 ? 0.046 * extent : 0.085 * extent + 0.03 * filled);
    };
    const double busy = 100 + 1.0 * shape.m * shape.n * shape.k / rate +
                        staging(left_factor(problem), problem.m, shape.m) +
                        staging(right_factor(problem), problem.n, shape.n);
    return {busy, std::max(240.0, 600.0 / static_cast<double>(stages - 1) - busy)};
  }

  /// Pieces of 4 or 8 bytes pass through the first-level cache, and hold a line of it while they
  /// are in flight. If the stages crowd that cache out, few can be.
  [[nodiscard]] std::uint64_t cache_needed(const sdk::MatmulProblem& problem) const override {
    const Factor larger = problem.m >= problem.n ? left_factor(problem) : right_factor(problem);
    const bool is_piecewise = larger.alignment == 4 || larger.alignment == 8;
    return is_piecewise ? figures().shared_memory_per_multiprocessor / 4 : 0;
  }
};

TileForm form_of(std::uint64_t resident_cubes, DType input, const TileShape& shape) {
  const auto size = static_cast<int>(size_of(input));
  return {.input = input,
          .shape = shape,
          .units = mma_units,
          .resident_cubes = resident_cubes,
          .stage_size = static_cast<std::uint64_t>(stage_size(shape, size)),
          .sums_size = static_cast<std::uint64_t>(sums_size(shape, size))};
}

}  // namespace

std::shared_ptr<sdk::MatmulKernel> make_mma_kernel(Device& device) {
#define CUBEDOCK_FORM(resident_cubes, type, ...) \
  form_of(resident_cubes, dtypes::type, {__VA_ARGS__}),
  return std::make_shared<MmaKernel>(
      device, TileFamily{.name = "mma",
                         .description = "tensor cores (mma.sync) fed by cp.async, at any alignment",
                         .image = cubedock_image_mma,
                         .forms = {CUBEDOCK_MMA_SHAPES(CUBEDOCK_FORM)},
                         .max_stages = mma_max_stages});
#undef CUBEDOCK_FORM
}

std::shared_ptr<sdk::MatmulKernel> make_tiny_mma_kernel(Device& device) {
  return std::make_shared<TinyKernel>(
      device, TinyFamily{.info = {"tiny_mma",
                                  "small matrices, several to a cube, on tensor cores",
                                  {DType::F16, DType::BF16}},
                         .image = cubedock_image_tiny_mma,
                         .shape = {16, 16, 16, tiny_mma_planes, 1, 1},
                         .matrices = tiny_mma_matrices,
                         .units = 32 * tiny_mma_planes,
                         .resident_cubes = 5,
                         .plain_units = false,
                         .step = {690, 1060},
                         .store_cycles = 410});
}

}  // namespace cubedock::gpu
