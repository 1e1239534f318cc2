#include "matmul/fitted/correction.hpp"

#include "fitted/network.hpp"
#include "matmul/cost.hpp"

#include <numeric>

namespace cubedock::vulkan {
namespace {

constexpr fitted::Network<StreamedFeatures> network{
#include "matmul/fitted/streamed.inc"
};

/// How much of the whole pieces that cover `length` it fills.
double fill(std::uint64_t length, std::uint64_t piece) {
  return static_cast<double>(length) / static_cast<double>(round_up(length, piece));
}

}  // namespace

StreamedFeatures features_of(const DeviceInfo& device, const Passes& passes, const Tiling& tiling,
                             const Cube& cube) {
  using fitted::log_of;
  const Problem& problem = passes.product;
  const std::uint64_t multiprocessors = device.multiprocessor_count;
  const std::uint64_t in_turn = divide_up(passes.cubes, multiprocessors);
  const auto resident = static_cast<std::uint64_t>(resident_cubes(device, cube));
  const double seconds = rough_seconds(device, passes, tiling, cube);
  const double cycles = seconds * cycles_per_second(device) * static_cast<double>(multiprocessors);
  const auto per_cycle = [&](std::uint64_t each) {
    return static_cast<double>(problem.batch) * static_cast<double>(each) / cycles;
  };
  const std::uint64_t rows = divide_up(problem.m, tiling.m);
  const std::uint64_t columns = divide_up(problem.n, tiling.n);
  return fitted::make_features(
      tiling.planes > cube.constants.planes_k, log_of(tiling.m), log_of(tiling.n), log_of(tiling.k),
      log_of(tiling.planes), log_of(cube.constants.partition_n), tiling.stages,
      log_of(passes.splits), passes.splits > 1, log_of(seconds), log_of(resident), log_of(in_turn),
      fill(passes.cubes, multiprocessors), fill(in_turn, resident),
      log_of(divide_up(passes.k_per_split, tiling.k)),
      fill(problem.k, passes.splits * passes.k_per_split), fill(problem.m, tiling.m),
      fill(problem.n, tiling.n), log_of(rows), log_of(columns),
      log_of(std::gcd<std::uint64_t>(problem.b.column_stride, 4096)),
      has_aligned_rows(problem.d, problem.output), per_cycle((problem.m + problem.n) * problem.k),
      per_cycle((problem.m * columns + problem.n * rows) * problem.k),
      per_cycle(problem.m * problem.n * passes.splits * size_of(problem.output)),
      per_cycle(problem.m * problem.n) * static_cast<double>(problem.k));
}

double correction_for(const StreamedFeatures& features) { return network(features); }

}  // namespace cubedock::vulkan
