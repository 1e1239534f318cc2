#include "matmul/kernel.hpp"

#include "matmul/cost.hpp"
#include "matmul/parameters.hpp"
#include "matmul/plan.hpp"

#include <algorithm>
#include <string>
#include <utility>

namespace cubedock::vulkan {

Kernel::Kernel(const Adapter& adapter, Pipelines& pipelines, MatmulKernelInfo info,
               std::initializer_list<std::string_view> own_parameters)
    : adapter_(adapter), pipelines_(pipelines), info_(std::move(info)) {
  info_.params = describe_parameters(own_parameters);
}

std::vector<sdk::MatmulVariant> Kernel::variants(const Problem& given,
                                                 const Parameters& fixed) const {
  const Problem problem = transposes(given) ? given.transposed() : given;
  std::vector<sdk::MatmulVariant> found;
  std::vector<Tiling> seen;
  std::string reason;
  for (Tiling tiling : candidates(problem, fixed)) {
    try {
      const Passes passes{adapter_.info, problem, tiling};
      const Cube cube = checked_design(passes.product, tiling);
      if (std::ranges::count(seen, tiling) != 0) continue;
      seen.push_back(tiling);
      found.push_back({to_parameters(tiling, info_.params),
                       estimate_seconds(adapter_.info, passes, tiling, cube), passes.scratch_size});
    } catch (const Error& refusal) {
      if (reason.empty()) reason = refusal.what();
    }
  }
  if (found.empty()) sdk::refuse(reason);
  return found;
}

std::unique_ptr<sdk::MatmulPlan> Kernel::create_plan(const Problem& given,
                                                     const Parameters& parameters) {
  const bool transposed = transposes(given);
  const Problem problem = transposed ? given.transposed() : given;
  Tiling tiling = overridden({}, parameters);
  const Cube cube = checked_design(Passes{adapter_.info, problem, tiling}.product, tiling);
  return std::make_unique<Plan>(adapter_, pipelines_, problem, transposed, tiling, cube);
}

std::vector<Tiling> Kernel::candidates(const Problem& problem, const Parameters& fixed) const {
  const bool may_repack = !has_aligned_operands(problem) && info_.params.contains("repack");
  const bool has_buffering = info_.params.contains("partition_buffering");

  std::vector<Tiling> tilings;
  for (const Tiling& proposal : proposals(problem)) {
    Tiling tiling = overridden(proposal, fixed);
    for (const std::uint32_t split_k : useful_splits(problem, tiling)) {
      for (std::uint32_t repack = 0; repack <= (may_repack ? 1 : 0); ++repack) {
        for (std::uint32_t single = 0; single <= (has_buffering ? 1 : 0); ++single) {
          tiling.split_k = split_k;
          tiling.repack = repack;
          tiling.double_buffering = 1 - single;
          tilings.push_back(overridden(tiling, fixed));
        }
      }
    }
  }
  return tilings;
}

std::vector<std::uint32_t> Kernel::useful_splits(const Problem& problem,
                                                 const Tiling& tiling) const {
  const std::uint64_t tiles =
      problem.batch * divide_up(problem.m, tiling.m) * divide_up(problem.n, tiling.n);
  const std::uint64_t most = problem.k / std::max(2 * tiling.k, 128U);
  std::vector<std::uint32_t> splits{1};
  // Those that just fill every multiprocessor with a whole number of cubes.
  for (const std::uint64_t each : {1, 2, 3, 4, 8}) {
    const std::uint64_t split = std::min(each * adapter_.info.multiprocessor_count / tiles, most);
    if (split > splits.back()) splits.push_back(static_cast<std::uint32_t>(split));
    if (is_software() && splits.size() > 1) break;
  }
  return splits;
}

Cube Kernel::checked_design(const Problem& problem, Tiling& tiling) const {
  require_multiple("tile_k", tiling.k, chunk_length(problem.input));
  Cube cube = design(problem, tiling);
  require_at_most(
      "the number of units in a cube", cube.constants.units,
      std::min<std::uint64_t>(adapter_.info.max_units_per_cube, adapter_.info.max_cube_size.x));
  require_at_most("a cube's shared memory in bytes", cube.demand.shared_bytes,
                  adapter_.info.max_shared_memory_size);
  return cube;
}

void require_multiple(std::string_view what, std::uint64_t value, std::uint64_t of) {
  if (value % of == 0) return;
  sdk::refuse(std::string{what} + " must be a multiple of " + std::to_string(of) + ", not " +
              std::to_string(value));
}

void require_at_most(std::string_view what, std::uint64_t value, std::uint64_t limit) {
  if (value <= limit) return;
  sdk::refuse(std::string{what} + " would be " + std::to_string(value) + ", past the limit of " +
              std::to_string(limit));
}

std::vector<DType> plain_dtypes(const Adapter& adapter) {
  std::vector dtypes{DType::F32, DType::F16, DType::BF16, DType::I8};
  if (adapter.has_f64) dtypes.push_back(DType::F64);
  return dtypes;
}

std::vector<DType> matrix_dtypes(const std::vector<MatrixShape>& shapes) {
  std::vector<DType> dtypes;
  for (const DType dtype : all_dtypes) {
    if (std::ranges::count(shapes, dtype, &MatrixShape::input) != 0) dtypes.push_back(dtype);
  }
  return dtypes;
}

}  // namespace cubedock::vulkan
