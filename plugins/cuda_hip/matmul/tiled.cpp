#include "cuda_hip/kernels/shapes.hpp"
#include "cuda_hip/matmul/kernels.hpp"
#include "cuda_hip/matmul/plan.hpp"
#include "cuda_hip/matmul/tile_kernel.hpp"

CUBEDOCK_DECLARE_IMAGE(tiled);

namespace cubedock::gpu {
namespace {

class TiledKernel final : public TileKernel {
 public:
  using TileKernel::TileKernel;

 private:
  [[nodiscard]] Cycles step_cycles(const sdk::MatmulProblem& problem, const TileForm& form,
                                   std::uint64_t /*stages*/) const override {
    return staged_step_cycles(problem, form.shape, plain_rate(figures(), problem.input));
  }
};

}  // namespace

TileForm staged_form(DType input, const TileShape& shape, int units, std::uint64_t resident_cubes) {
  return {input, shape, static_cast<unsigned>(units), resident_cubes, shape.m == strip_height};
}

Cycles staged_step_cycles(const sdk::MatmulProblem& problem, const TileShape& shape, double rate) {
  const auto staging = [&](const Factor& factor, std::uint64_t length, int extent) {
    const bool guarded =
        is_gathered(factor, problem.input) || length < static_cast<std::uint64_t>(extent);
    return width_factor(problem.input) * (guarded ? 0.245 : 0.17) * extent * shape.k;
  };
  const double arithmetic = 1.0 * shape.m * shape.n * shape.k / rate;
  return {arithmetic + staging(left_factor(problem), problem.m, shape.m) +
              staging(right_factor(problem), problem.n, shape.n),
          330 + 0.64 * arithmetic};
}

std::shared_ptr<sdk::MatmulKernel> make_tiled_kernel(Device& device) {
#define CUBEDOCK_FORM(resident_cubes, type, ...) \
  staged_form(dtypes::type, {__VA_ARGS__}, TileShape{__VA_ARGS__}.parts(), resident_cubes),
  return std::make_shared<TiledKernel>(
      device,
      TileFamily{.name = "tiled",
                 .description = "tiles in shared memory, multiplied by plain units",
                 .image = cubedock_image_tiled,
                 .forms = {CUBEDOCK_TILED_SHAPES(CUBEDOCK_FORM)},
                 // The compiler spreads the registers of one fragment better over their banks.
                 .single_buffering_cost = 0.98});
#undef CUBEDOCK_FORM
}

}  // namespace cubedock::gpu
