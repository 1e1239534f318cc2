#include "cuda_hip/kernels/shapes.hpp"
#include "cuda_hip/matmul/kernels.hpp"
#include "cuda_hip/matmul/plan.hpp"
#include "cuda_hip/matmul/tile_kernel.hpp"

CUBEDOCK_DECLARE_IMAGE(direct);

namespace cubedock::gpu {
namespace {

class FewRowsKernel final : public TileKernel {
 public:
  using TileKernel::TileKernel;

 private:
  void check(const sdk::MatmulProblem& problem) const override {
    if (problem.m > 64) sdk::refuse("m or n must be at most 64");
  }

  [[nodiscard]] Cycles step_cycles(const sdk::MatmulProblem& problem, const TileForm& form,
                                   std::uint64_t /*stages*/) const override {
    const double products = 1.0 * form.shape.m * form.shape.n * form.shape.k;
    const auto loading = [&](const Factor& factor) {
      return width_factor(problem.input) * (is_gathered(factor, problem.input) ? 430 : 210);
    };
    return {products / plain_rate(figures(), problem.input) + loading(left_factor(problem)) +
                loading(right_factor(problem)),
            1100};
  }
};

}  // namespace

std::shared_ptr<sdk::MatmulKernel> make_few_rows_kernel(Device& device) {
#define CUBEDOCK_FORM(type)                              \
  {dtypes::type, few_rows_shape, few_rows_shape.parts(), \
   few_rows_resident_cubes(size_of(dtypes::type))},
  return std::make_shared<FewRowsKernel>(
      device, TileFamily{.name = "few_rows",
                         .description = "streams the long operand past a few rows or columns",
                         .image = cubedock_image_direct,
                         .forms = {CUBEDOCK_INPUT_TYPES(CUBEDOCK_FORM)},
                         .buffers = false,
                         .short_side_first = true});
#undef CUBEDOCK_FORM
}

}  // namespace cubedock::gpu
