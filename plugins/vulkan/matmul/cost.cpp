#include "matmul/cost.hpp"

#include "matmul/fitted/correction.hpp"

#include <algorithm>
#include <cmath>

namespace cubedock::vulkan {
namespace {

// A typical multiprocessor. Times are in cycles, and rates in bytes a cycle.
constexpr double register_file = 65536;
constexpr double cache_rate = 32;
constexpr double shared_rate = 140;
constexpr double store_rate = 17;
constexpr double dispatch_latency = 6000;
constexpr double next_pass_latency = 4400;
/// Every run of neighbouring bytes costs as if it were this much longer.
constexpr double cache_run_overhead = 11;
constexpr double memory_run_overhead = 25;

double real(std::uint64_t value) { return static_cast<double>(value); }

/// The time of two activities that overlap, though not perfectly.
double overlapped(double a, double b) { return std::sqrt(std::hypot(a * a, b * b)); }

/// The bytes that reading an operand is worth.
struct Traffic {
  Traffic(const Problem& problem, const Lines& lines, std::uint32_t width, std::uint32_t depth) {
    const double size = element_size(problem.input);
    const bool k_major = lines.form.k_major != 0;
    const double across = real(k_major ? lines.count : lines.length);
    const double run = size * (k_major ? depth : width);
    // Elements that are read one by one pass through the cache's port several times.
    const double repeats = lines.form.aligned != 0 ? 1 : std::max(1.5, 5.5 / size);
    step = std::min<double>(across, width) * depth * size * (repeats + cache_run_overhead / run);
    const double matrices = lines.matrix.batch_stride == 0 ? 1 : real(problem.batch);
    total = matrices * across * real(problem.k) * size * (1 + memory_run_overhead / run);
  }

  double step;   ///< From the cache, for one cube.
  double total;  ///< From memory.
};

double product_cycles(const DeviceInfo& device, const Passes& passes, const Tiling& tiling,
                      const Cube& cube) {
  const Problem& problem = passes.product;
  const Traffic left{problem, left_lines(problem, cube.left_follows_k), tiling.m, tiling.k};
  const Traffic right{problem, right_lines(problem), tiling.n, tiling.k};
  const auto [cube_latency, load_latency, exposed_share, cache_weight] = cube.demand.pace;
  const double step = overlapped(
      overlapped(cube.demand.arithmetic_cycles, cube.demand.shared_traffic / shared_rate),
      cache_weight * (left.step + right.step) / cache_rate);
  const double steps = real(divide_up(passes.k_per_split, tiling.k));
  const double stored =
      real(std::min<std::uint64_t>(tiling.m, problem.m) *
           std::min<std::uint64_t>(tiling.n, problem.n) * size_of(problem.output));
  const double finish = cube.demand.finishing_cycles +
                        stored * (has_aligned_rows(problem.d, problem.output) ? 1 : 2) / store_rate;

  const auto wave = [&](double cubes) {
    if (cubes == 0) return 0.0;
    return cube_latency + steps * overlapped(cubes * step, load_latency + exposed_share * step) +
           cubes * finish;
  };
  const double each = real(divide_up(passes.cubes, device.multiprocessor_count));
  const double resident = resident_cubes(device, cube);
  const double waves =
      std::floor(each / resident) * wave(resident) + wave(std::fmod(each, resident));
  const double output = real(problem.batch * problem.m * problem.n * size_of(passes.whole.output));
  return overlapped(
      waves, (left.total + right.total + output) / memory_rate / real(device.multiprocessor_count));
}

}  // namespace

double resident_cubes(const DeviceInfo& device, const Cube& cube) {
  const double units = cube.constants.units;
  const double by_registers = register_file / (units * std::min(cube.demand.registers, 255.0));
  // Vulkan gives the limit for one cube. A multiprocessor has several times as much.
  const double by_shared =
      4.6 * real(device.max_shared_memory_size) / real(cube.demand.shared_bytes + 1024);
  return std::floor(std::clamp(std::min({by_registers, by_shared, 2048 / units}), 1.0, 32.0));
}

double rough_seconds(const DeviceInfo& device, const Passes& passes, const Tiling& tiling,
                     const Cube& cube) {
  const double rate = memory_rate * real(device.multiprocessor_count);
  double cycles = dispatch_latency + product_cycles(device, passes, tiling, cube);
  // Scratch is written once and read once. The product has paid for writing its partial sums.
  const double partial = real(passes.partial_sums_size);
  if (passes.splits > 1) {
    cycles += next_pass_latency + 20 * real(passes.splits) + partial / rate;
  }
  if (passes.repack_a || passes.repack_b) {
    cycles += next_pass_latency + 2 * (real(passes.scratch_size) - partial) / rate;
  }
  return cycles / cycles_per_second(device);
}

double estimate_seconds(const DeviceInfo& device, const Passes& passes, const Tiling& tiling,
                        const Cube& cube) {
  const double seconds = rough_seconds(device, passes, tiling, cube);
  if (!cube.demand.is_corrected) return seconds;
  return seconds * correction_for(features_of(device, passes, tiling, cube));
}

}  // namespace cubedock::vulkan
