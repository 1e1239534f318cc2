#include "common/kernels/shapes.hpp"
#include "common/matmul/kernels.hpp"
#include "common/matmul/tile_kernel.hpp"

CUBEDOCK_DECLARE_IMAGE(tiled);

namespace cubedock::gpu {
namespace {

class TiledKernel final : public TileKernel {
 public:
  using TileKernel::TileKernel;

 private:
  [[nodiscard]] Cycles step_cycles(const sdk::MatmulProblem& problem, const TileForm& form,
                                   std::uint64_t /*stages*/) const override {
    return staged_step_cycles(form.shape, plain_rate(figures(), problem.input));
  }
};

}  // namespace

TileForm staged_form(DType input, const TileShape& shape, int units, std::uint64_t resident_cubes) {
  return {input, shape, static_cast<unsigned>(units), resident_cubes, shape.m == strip_height};
}

Cycles staged_step_cycles(const TileShape& shape, double rate) {
  const double products = 1.0 * shape.m * shape.n * shape.k;
  const double staged = 1.0 * (shape.m + shape.n) * shape.k;
  return {1.15 * products / rate + 0.15 * staged, 400 + 0.6 * products / rate};
}

std::shared_ptr<sdk::MatmulKernel> make_tiled_kernel(Device& device) {
#define CUBEDOCK_FORM(resident_cubes, type, ...) \
  staged_form(dtypes::type, {__VA_ARGS__}, TileShape{__VA_ARGS__}.parts(), resident_cubes),
  return std::make_shared<TiledKernel>(
      device, TileFamily{.name = "tiled",
                         .description = "tiles in shared memory, multiplied by plain units",
                         .image = cubedock_image_tiled,
                         .forms = {CUBEDOCK_TILED_SHAPES(CUBEDOCK_FORM)}});
#undef CUBEDOCK_FORM
}

}  // namespace cubedock::gpu
