#include "cuda_hip/matmul/tiny.hpp"

#include "cuda_hip/kernels/shapes.hpp"
#include "cuda_hip/matmul/kernels.hpp"
#include "cuda_hip/matmul/plan.hpp"

#include <algorithm>
#include <string>

CUBEDOCK_DECLARE_IMAGE(direct);

namespace cubedock::gpu {

std::vector<sdk::MatmulVariant> TinyKernel::variants(const sdk::MatmulProblem& problem,
                                                     const Parameters& /*fixed*/) const {
  constexpr std::uint64_t longest = 256;
  if (problem.k > longest) sdk::refuse("k must be at most " + std::to_string(longest));

  if (!family_.plain_units) require_contiguous_lines(problem);

  const TileShape& shape = family_.shape;
  if (tile_count(problem, shape) / problem.batch > max_tile_count)
    sdk::refuse("a matrix has 2^31 tiles or more");
  const auto steps = static_cast<double>(divide_up(problem.k, shape.k));
  const double products = steps * shape.m * shape.n * shape.k * shape.parts();
  const double arithmetic =
      family_.plain_units ? products / plain_rate(device_.figures(), problem.input) : 0;
  const auto loading = [&](const Factor& factor) {
    return family_.step.busy * (is_gathered(factor, problem.input) ? 0.92 : 0.5);
  };
  const MatmulParameters p = make_parameters(problem, shape);
  const double moving =
      steps * (loading(p.a) + loading(p.b)) + family_.store_cycles * (p.d_aligned ? 1 : 2);

  Workload work;
  work.cubes = cube_count(problem);
  work.resident_cubes = family_.resident_cubes;
  work.per_cube = {width_factor(problem.input) * moving + arithmetic,
                   (steps + 1) * family_.step.stalled};
  return {{{}, estimate_seconds(device_.figures(), problem, work)}};
}

std::unique_ptr<sdk::MatmulPlan> TinyKernel::create_plan(const sdk::MatmulProblem& problem,
                                                         const Parameters& /*parameters*/) {
  const std::string name = family_.info.name + "_" + std::string{to_string(problem.input)};
  return std::make_unique<Plan>(device_.function(family_.image, name),
                                Launch{cube_count(problem), family_.units},
                                make_parameters(problem, family_.shape));
}

std::uint64_t TinyKernel::cube_count(const sdk::MatmulProblem& problem) const {
  const std::uint64_t tiles_per_matrix = tile_count(problem, family_.shape) / problem.batch;
  return divide_up(tiles_per_matrix * divide_up(problem.batch, family_.matrices),
                   family_.shape.parts());
}

std::shared_ptr<sdk::MatmulKernel> make_tiny_kernel(Device& device) {
#define CUBEDOCK_TYPE(type) dtypes::type,
  return std::make_shared<TinyKernel>(
      device, TinyFamily{.info = {"tiny",
                                  "small matrices, several to a cube, on plain units",
                                  {CUBEDOCK_INPUT_TYPES(CUBEDOCK_TYPE)}},
                         .image = cubedock_image_direct,
                         .shape = {4, 4, 4, tiny_units, 1, 1},
                         .units = tiny_units,
                         .resident_cubes = 6,
                         .step = {300, 780},
                         .store_cycles = 450});
#undef CUBEDOCK_TYPE
}

}  // namespace cubedock::gpu
