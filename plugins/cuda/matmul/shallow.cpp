#include "matmul/shallow.hpp"

#include "cuda_hip/matmul/cost.hpp"
#include "cuda_hip/matmul/plan.hpp"
#include "kernels/mma_shapes.hpp"

#include <cubedock/sdk/parameters.hpp>

#include <algorithm>
#include <string>

CUBEDOCK_DECLARE_IMAGE(shallow);

namespace cubedock::gpu {
namespace {

constexpr std::uint64_t max_k = 128;

TileShape shape_of(int tile_n) { return {shallow_tile_m, tile_n, shallow_depth, 1, 1, 1}; }

/// The tiles start at the aligned address before a row, and so must cover some columns more.
sdk::MatmulProblem covered(sdk::MatmulProblem problem) {
  const std::uint64_t strides = problem.d.batch_stride | problem.d.row_stride;
  if (problem.d.alignment < 16 || strides % shallow_chunk != 0) problem.n += shallow_chunk - 1;
  return problem;
}

/// A cube holds all of its k in shared memory.
Launch launch_of(const sdk::MatmulProblem& problem, int tile_n) {
  const auto steps = static_cast<unsigned>(divide_up(problem.k, shallow_depth));
  return {tile_count(covered(problem), shape_of(tile_n)), mma_units,
          steps * shallow_step_size(tile_n)};
}

class ShallowKernel final : public sdk::MatmulKernel {
 public:
  explicit ShallowKernel(Device& device) : device_(device) {}

  [[nodiscard]] MatmulKernelInfo info() const override {
    return {"shallow",
            "tensor cores for a short k, with whole stores at any pitch of D",
            {DType::F16, DType::BF16},
            {{"tile_n", "columns of a cube's tile, which has 128 rows: 32, 64 or 128"}}};
  }

  [[nodiscard]] std::vector<sdk::MatmulVariant> variants(
      const sdk::MatmulProblem& problem, const Parameters& /*fixed*/) const override {
    if (problem.k > max_k) sdk::refuse("k must be at most " + std::to_string(max_k));
#define CUBEDOCK_VARIANT(tile_n) describe(problem, tile_n),
    return {CUBEDOCK_SHALLOW_WIDTHS(CUBEDOCK_VARIANT)};
#undef CUBEDOCK_VARIANT
  }

  [[nodiscard]] std::unique_ptr<sdk::MatmulPlan> create_plan(
      const sdk::MatmulProblem& problem, const Parameters& parameters) override {
    const auto tile_n = sdk::find_integer(parameters, "tile_n").value();
    const TileShape shape = shape_of(static_cast<int>(tile_n));
    MatmulParameters p = make_parameters(covered(problem), shape);
    p.n = problem.n;
    const std::string name =
        "shallow_" + std::string{to_string(problem.input)} + "_" + std::to_string(tile_n);
    return std::make_unique<Plan>(device_.function(cubedock_image_shallow, name),
                                  launch_of(problem, shape.n), p);
  }

 private:
  [[nodiscard]] sdk::MatmulVariant describe(const sdk::MatmulProblem& problem, int tile_n) const {
    const Launch launch = launch_of(problem, tile_n);
    const std::uint64_t cubes = launch.cubes;
    if (cubes > max_tile_count) sdk::refuse("it has 2^31 tiles or more");
    const auto steps = static_cast<double>(divide_up(problem.k, shallow_depth));
    const double lines = shallow_tile_m + tile_n;
    const double column_cycles = stores_chunks(make_parameters(problem, shape_of(tile_n))) ? 4 : 40;
    const Workload work{
        .cubes = cubes,
        .resident_cubes = std::min<std::uint64_t>(
            shallow_resident_cubes(tile_n),
            device_.figures().shared_memory_per_multiprocessor / launch.shared_memory_size),
        .per_cube = {.busy = 400 + column_cycles * tile_n + 4 * lines * steps,
                     .stalled = 500 + 1200 * steps},
        .bytes_read = 2 * lines * static_cast<double>(cubes * problem.k)};
    return {{{"tile_n", std::to_string(tile_n)}},
            estimate_seconds(device_.figures(), problem, work)};
  }

  Device& device_;
};

}  // namespace

std::shared_ptr<sdk::MatmulKernel> make_shallow_kernel(Device& device) {
  return std::make_shared<ShallowKernel>(device);
}

}  // namespace cubedock::gpu
