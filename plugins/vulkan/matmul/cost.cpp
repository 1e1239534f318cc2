#include "matmul/cost.hpp"

#include <algorithm>
#include <cmath>

namespace cubedock::vulkan {
namespace {

// A typical multiprocessor. Times are in cycles, and rates in bytes a cycle.
constexpr double cycles_per_second = 1.75e9;
constexpr double register_file = 65536;
constexpr double memory_rate = 16;
constexpr double cache_rate = 28;
constexpr double shared_rate = 128;
constexpr double load_latency = 700;
constexpr double dispatch_latency = 4500;

double real(std::uint64_t value) { return static_cast<double>(value); }

/// The time of two activities that overlap, though not perfectly.
double overlapped(double a, double b) { return std::cbrt(a * a * a + b * b * b); }

double resident_cubes(const DeviceInfo& device, const Cube& cube) {
  const double units = cube.constants.units;
  const double by_registers = register_file / (units * std::min(cube.demand.registers, 255.0));
  const double by_shared = 4 * real(device.max_shared_memory_size) / real(cube.demand.shared_bytes);
  return std::floor(std::clamp(std::min({by_registers, by_shared, 2048 / units}), 1.0, 32.0));
}

double product_cycles(const DeviceInfo& device, const Passes& passes, const Tiling& tiling,
                      const Cube& cube) {
  const Problem& problem = passes.product;
  const double size = element_size(problem.input);
  const auto bytes = [&](std::uint64_t extent, std::uint32_t tile, const Lines& lines) {
    // Elements that are read one by one pass through the cache's port several times.
    return real(std::min<std::uint64_t>(extent, tile)) * tiling.k * size *
           (lines.form.aligned != 0 ? 1 : std::max(1.5, 6 / size));
  };
  const double loaded = bytes(problem.m, tiling.m, left_lines(problem, cube.left_follows_k)) +
                        bytes(problem.n, tiling.n, right_lines(problem));
  const double step = overlapped(
      overlapped(cube.demand.arithmetic_cycles, cube.demand.shared_traffic / shared_rate),
      loaded / cache_rate);
  const double steps = real(passes.k_per_split / tiling.k);
  const double store = real(tiling.m) * tiling.n * element_size(problem.output) / memory_rate;

  const auto wave = [&](double cubes) {
    if (cubes == 0) return 0.0;
    return steps * overlapped(cubes * step, load_latency) + cubes * store + 2 * load_latency;
  };
  const double each = real(divide_up(passes.cubes, device.multiprocessor_count));
  const double resident = resident_cubes(device, cube);
  return std::floor(each / resident) * wave(resident) + wave(std::fmod(each, resident));
}

}  // namespace

double estimate_seconds(const DeviceInfo& device, const Passes& passes, const Tiling& tiling,
                        const Cube& cube) {
  const Problem& problem = passes.whole;
  const double rate = memory_rate * real(device.multiprocessor_count);
  const double operands =
      real(problem.batch * (problem.m + problem.n) * problem.k * size_of(problem.input));
  double cycles =
      dispatch_latency + overlapped(product_cycles(device, passes, tiling, cube), operands / rate);
  if (passes.splits > 1) cycles += dispatch_latency + 20 * real(passes.splits);
  if (passes.repack_a || passes.repack_b) cycles += dispatch_latency;
  cycles += 2 * real(passes.scratch_size) / rate;
  return real(passes.repeats) * cycles / cycles_per_second;
}

}  // namespace cubedock::vulkan
