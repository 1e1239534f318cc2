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
    const TileShape& shape = form.shape;
    const double products = 1.0 * shape.m * shape.n * shape.k;
    const double staged = 1.0 * (shape.m + shape.n) * shape.k;
    return {products / plain_rate(figures(), problem.input) + 0.12 * staged, 400};
  }
};

TileForm form_of(std::uint64_t resident_cubes, DType input, const TileShape& shape) {
  return {input, shape, static_cast<unsigned>(shape.parts()), resident_cubes,
          shape.m == tiled_strip_height};
}

}  // namespace

std::shared_ptr<sdk::MatmulKernel> make_tiled_kernel(Device& device) {
#define CUBEDOCK_FORM(resident_cubes, type, ...) \
  form_of(resident_cubes, dtypes::type, {__VA_ARGS__}),
  return std::make_shared<TiledKernel>(
      device, TileFamily{.name = "tiled",
                         .description = "tiles in shared memory, multiplied by plain units",
                         .image = cubedock_image_tiled,
                         .forms = {CUBEDOCK_TILED_SHAPES(CUBEDOCK_FORM)}});
#undef CUBEDOCK_FORM
}

}  // namespace cubedock::gpu
