#include "matmul/matrix.hpp"

#include "cuda_hip/matmul/kernels.hpp"
#include "cuda_hip/matmul/tile_kernel.hpp"
#include "kernels/matrix_shapes.hpp"

#include <algorithm>
#include <string_view>

#ifdef __HIP_PLATFORM_NVIDIA__
CUBEDOCK_DECLARE_IMAGE(mfma);
CUBEDOCK_DECLARE_IMAGE(wmma_gfx11);
CUBEDOCK_DECLARE_IMAGE(wmma_gfx12);
#else
CUBEDOCK_DECLARE_IMAGE(matrix);
#endif

namespace cubedock::gpu {
namespace {

#ifdef __HIP_PLATFORM_NVIDIA__
constexpr double slowdown = 1000;  // Of the emulation.
#else
constexpr double slowdown = 1;
#endif

class MatrixKernel final : public TileKernel {
 public:
  using TileKernel::TileKernel;

 private:
  [[nodiscard]] Cycles step_cycles(const sdk::MatmulProblem& problem, const TileForm& form,
                                   std::uint64_t /*stages*/) const override {
    const double rate =
        problem.input == DType::F32 ? 2 * figures().f32_rate : figures().f16_matrix_rate;
    return staged_step_cycles(problem, form.shape, rate / slowdown);
  }
};

#define CUBEDOCK_FORM(type, ...) staged_form(dtypes::type, {__VA_ARGS__}, matrix_units, 2),

std::shared_ptr<sdk::MatmulKernel> make_mfma_kernel(Device& device, Image image) {
  return std::make_shared<MatrixKernel>(
      device,
      TileFamily{"mfma", "the matrix cores of CDNA", image, {CUBEDOCK_MFMA_SHAPES(CUBEDOCK_FORM)}});
}

std::shared_ptr<sdk::MatmulKernel> make_wmma_kernel(Device& device, const char* name, Image image) {
  return std::make_shared<MatrixKernel>(
      device,
      TileFamily{
          name, "the matrix instructions of RDNA", image, {CUBEDOCK_WMMA_SHAPES(CUBEDOCK_FORM)}});
}

#undef CUBEDOCK_FORM

}  // namespace

void add_matrix_kernels(Device& device, sdk::MatmulKernels& kernels) {
#ifdef __HIP_PLATFORM_NVIDIA__
  kernels.push_back(make_mfma_kernel(device, cubedock_image_mfma));
  kernels.push_back(make_wmma_kernel(device, "wmma_gfx11", cubedock_image_wmma_gfx11));
  kernels.push_back(make_wmma_kernel(device, "wmma_gfx12", cubedock_image_wmma_gfx12));
#else
  const auto is_among = [&](std::initializer_list<std::string_view> families) {
    return std::ranges::any_of(families, [&](std::string_view family) {
      return device.figures().target.starts_with(family);
    });
  };
  // As in kernels/matrix.cu.
  if (is_among({"gfx908", "gfx90a", "gfx942", "gfx950"})) {
    kernels.push_back(make_mfma_kernel(device, cubedock_image_matrix));
  } else if (is_among({"gfx11", "gfx1200", "gfx1201"})) {
    kernels.push_back(make_wmma_kernel(device, "wmma", cubedock_image_matrix));
  }
#endif
}

}  // namespace cubedock::gpu
