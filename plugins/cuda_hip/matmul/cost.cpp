#include "cuda_hip/matmul/cost.hpp"

#include "cuda_hip/kernels/divisor.hpp"

#include <algorithm>
#include <cmath>

namespace cubedock::gpu {
namespace {

constexpr double launch_seconds = 0.85e-6;
constexpr double sustained_clock = 0.9;       // Of the highest.
constexpr double sustained_bandwidth = 0.84;  // Of the bus's peak.
constexpr double cache_bytes_per_cycle = 47;  // For each multiprocessor, when all read at once.
constexpr std::uint64_t group_size = 16;      // Multiprocessors.

/// Some groups have a few more multiprocessors, which only the smallest clusters reach.
std::uint64_t usable_multiprocessors(const DeviceFigures& device, std::uint64_t cluster_size) {
  const std::uint64_t all = device.info.multiprocessor_count;
  return cluster_size > 2 ? all - all / 11 : all;
}

/// The bytes that must cross the memory bus.
double traffic(const sdk::MatmulProblem& problem) {
  const auto bytes = [&](const sdk::Matrix& matrix, double rows, double columns, DType dtype) {
    const double copies = matrix.batch_stride != 0 ? static_cast<double>(problem.batch) : 1;
    return matrix.present() ? copies * rows * columns * static_cast<double>(size_of(dtype)) : 0;
  };
  const auto m = static_cast<double>(problem.m);
  const auto n = static_cast<double>(problem.n);
  const auto k = static_cast<double>(problem.k);
  return bytes(problem.a, m, k, problem.input) + bytes(problem.b, k, n, problem.input) +
         bytes(problem.c, m, n, problem.output) + bytes(problem.d, m, n, problem.output);
}

/// The larger of two times that overlap, and somewhat more where they are close.
double overlap(double a, double b) { return std::pow(std::pow(a, 4) + std::pow(b, 4), 0.25); }

}  // namespace

double estimate_seconds(const DeviceFigures& device, const sdk::MatmulProblem& problem,
                        const Workload& work) {
  const std::uint64_t multiprocessors = usable_multiprocessors(device, work.cluster_size);
  const std::uint64_t in_turn = cubes_in_turn(device, work.cubes, work.cluster_size);
  const auto waves = static_cast<double>(divide_up(in_turn, work.resident_cubes));
  const double own_cycles = overlap(static_cast<double>(in_turn) * work.per_cube.busy,
                                    waves * (work.per_cube.busy + work.per_cube.stalled));
  const double cache_cycles =
      work.bytes_read / (cache_bytes_per_cycle * static_cast<double>(multiprocessors));
  const double clock = sustained_clock * device.clock_rate;
  const double memory_seconds = traffic(problem) / (sustained_bandwidth * device.memory_bandwidth);
  return launch_seconds + work.tail_cycles / clock +
         overlap(own_cycles / clock, std::max(cache_cycles / clock, memory_seconds));
}

std::uint64_t cubes_in_turn(const DeviceFigures& device, std::uint64_t cubes,
                            std::uint64_t cluster_size) {
  const std::uint64_t usable = usable_multiprocessors(device, cluster_size);
  if (cluster_size <= 2) return divide_up(cubes, usable);
  const std::uint64_t clusters_in_group = divide_up(cubes / cluster_size * group_size, usable);
  return divide_up(clusters_in_group * cluster_size, group_size);
}

double width_factor(DType input) { return input == DType::F64 ? 2.6 : 1; }

double plain_rate(const DeviceFigures& device, DType input) {
  if (input == DType::F64) return device.f64_rate;
  return input == DType::I8 ? device.f32_rate / 2 : device.f32_rate;
}

}  // namespace cubedock::gpu
