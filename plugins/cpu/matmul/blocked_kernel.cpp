#include "cpu/matmul/blocked_kernel.hpp"

#include "cpu/workers.hpp"

#include <cubedock/sdk/parameters.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <tuple>
#include <utility>

namespace cubedock::cpu {
namespace {

constexpr double cycles_per_second = 3e9;
constexpr double bytes_per_cycle = 5;  ///< From beyond a core's own caches.
constexpr double cycles_per_block = 300;
constexpr double cycles_per_fork = 10'000;

/// Variants that add in different orders are ranked as if there were this many threads, so that
/// the real count decides only the block size, which changes no bit of the result.
constexpr std::uint64_t ranking_threads = 16;

constexpr std::uint64_t max_tile = 1 << 16;
constexpr std::uint64_t max_split = 256;

Schedule read_schedule(const Parameters& parameters) {
  return {
      .transpose = sdk::find_flag(parameters, "transpose").value_or(false),
      .tile_m = sdk::find_integer(parameters, "tile_m", 1, max_tile).value_or(0),
      .tile_n = sdk::find_integer(parameters, "tile_n", 1, max_tile).value_or(0),
      .tile_k = sdk::find_integer(parameters, "tile_k", 1, max_tile).value_or(0),
      .split_k = sdk::find_integer(parameters, "split_k", 1, max_split).value_or(0),
      .buffering = sdk::find_partition_buffering(parameters).value_or(PartitionBuffering::Single)};
}

/// Only those that the kernel has.
Parameters to_parameters(const Schedule& schedule, const Parameters& declared) {
  Parameters parameters{{"transpose", schedule.transpose ? "true" : "false"},
                        {"tile_m", std::to_string(schedule.tile_m)},
                        {"tile_n", std::to_string(schedule.tile_n)},
                        {"tile_k", std::to_string(schedule.tile_k)},
                        {"split_k", std::to_string(schedule.split_k)},
                        {"partition_buffering", std::string{to_string(schedule.buffering)}}};
  std::erase_if(parameters, [&](const auto& entry) { return !declared.contains(entry.first); });
  return parameters;
}

/// A long depth is worth splitting where the output is too small to keep many threads busy.
std::vector<std::uint64_t> splits_to_try(const sdk::MatmulProblem& problem) {
  const std::uint64_t split = std::bit_floor(std::min(
      {ranking_threads, problem.k / 1024, (1 << 18) / (problem.batch * problem.m * problem.n)}));
  if (split > 1) return {1, split};
  return {1};
}

/// Sizes that cut `extent` into nearly equal pieces, from the fewest pieces up.
std::vector<std::uint64_t> sizes_to_try(std::uint64_t extent, std::uint64_t step, std::uint64_t max,
                                        std::uint64_t threads) {
  const std::uint64_t fewest = divide_up(extent, std::max(max / step, std::uint64_t{1}) * step);
  std::vector<std::uint64_t> sizes;
  for (std::uint64_t pieces = fewest; pieces < fewest + 2 * threads; ++pieces) {
    const std::uint64_t size = std::min(extent, round_up(divide_up(extent, pieces), step));
    if (sizes.empty() || size != sizes.back()) sizes.push_back(size);
  }
  return sizes;
}

}  // namespace

double packing_cycles(const sdk::Matrix& matrix, const Routines& routines) {
  if (matrix.column_stride <= 1) return 1.0 / static_cast<double>(routines.lanes);
  return matrix.row_stride == 1 ? 0.1 * static_cast<double>(routines.sum_size) : 2;
}

double fetching_cycles(const Setting& setting) {
  return static_cast<double>(size_of(setting.problem.input)) / bytes_per_cycle;
}

MatmulKernelInfo BlockedKernel::describe(std::string name, std::string description,
                                         Parameters own) {
  own.insert(
      {{"tile_m", "rows of the block that one thread computes"},
       {"tile_n", "columns of that block"},
       {"split_k", "parts of K that are summed apart and then added in order, 1 to 256"},
       {"transpose", "true or false: compute the transposed product, so A and B swap roles"}});
  return {std::move(name),
          std::move(description),
          {DType::F32, DType::F16, DType::BF16, DType::F64, DType::E4M3, DType::I8},
          std::move(own)};
}

double BlockedKernel::cycles(const Setting& setting, const Schedule& schedule,
                             std::uint64_t threads) const {
  const sdk::MatmulProblem& problem = setting.problem;
  const std::uint64_t depth = std::min(problem.k, part_depth(problem, schedule));
  const std::uint64_t parts = divide_up(problem.k, depth);
  const std::uint64_t blocks = parts * problem.batch * divide_up(problem.m, schedule.tile_m) *
                               divide_up(problem.n, schedule.tile_n);
  const double per_output = (problem.d.column_stride > 1 ? 6 : 0.25) + (parts > 1 ? 2 : 0);
  const double per_block = cycles_per_step(setting, schedule) * static_cast<double>(depth) +
                           per_output * static_cast<double>(schedule.tile_m * schedule.tile_n) +
                           cycles_per_block;
  if (blocks == 1) return per_block;
  // Threads run at uneven speeds. The more there are, the longer they wait for the last block.
  const double waves = static_cast<double>(divide_up(blocks, threads)) + std::log2(threads) / 16;
  return per_block * waves + (parts > 1 ? 2 : 1) * cycles_per_fork;
}

Schedule BlockedKernel::with_best_block(const Setting& setting, const Schedule& schedule,
                                        std::uint64_t threads) const {
  const BlockSizes sizes = block_sizes(setting, schedule);
  const auto heights = schedule.tile_m != 0 ? std::vector{schedule.tile_m}
                                            : sizes_to_try(setting.problem.m, sizes.row_step,
                                                           sizes.max_rows, threads);
  const auto widths = schedule.tile_n != 0 ? std::vector{schedule.tile_n}
                                           : sizes_to_try(setting.problem.n, sizes.column_step,
                                                          sizes.max_columns, threads);
  Schedule best = schedule, tried = schedule;
  double least = std::numeric_limits<double>::infinity();
  for (const std::uint64_t height : heights) {
    for (const std::uint64_t width : widths) {
      tried.tile_m = height;
      tried.tile_n = width;
      if (workspace_size(setting, tried) > Workers::workspace_size) continue;
      const double cost = cycles(setting, tried, threads);
      if (cost < least) std::tie(best, least) = std::pair{tried, cost};
    }
  }
  if (least == std::numeric_limits<double>::infinity()) {
    sdk::refuse(fmt::format("a block of {} x {} needs {} bytes, and a thread's workspace has {}",
                            tried.tile_m, tried.tile_n, workspace_size(setting, tried),
                            Workers::workspace_size));
  }
  return best;
}

std::vector<sdk::MatmulVariant> BlockedKernel::variants(const sdk::MatmulProblem& problem,
                                                        const Parameters& fixed) const {
  Parameters common = fixed;
  common.erase("tile_k");  // Its range is the kernel's own, and `schedules` reads it.
  const Schedule wanted = read_schedule(common);
  const Parameters declared = info().params;
  const auto splits = wanted.split_k != 0 ? std::vector{wanted.split_k} : splits_to_try(problem);
  const double slowdown = static_cast<double>(ranking_threads) /
                          static_cast<double>(std::min(processor_.threads, ranking_threads));
  std::vector<sdk::MatmulVariant> variants;
  for (const bool transpose : sdk::fixed_or(sdk::find_flag(fixed, "transpose"), {false, true})) {
    const Setting setting{processor_, transpose ? problem.transposed() : problem};
    for (Schedule schedule : schedules(setting, fixed)) {
      schedule.transpose = transpose;
      schedule.tile_m = wanted.tile_m;
      schedule.tile_n = wanted.tile_n;
      for (const std::uint64_t split : splits) {
        schedule.split_k = split;
        const Schedule ranked = with_best_block(setting, schedule, ranking_threads);
        variants.push_back(
            {to_parameters(with_best_block(setting, schedule, processor_.threads), declared),
             cycles(setting, ranked, ranking_threads) * slowdown / cycles_per_second,
             scratch_size(setting.problem, schedule, setting.routines)});
      }
    }
  }
  if (variants.empty()) sdk::refuse(requirement());
  return variants;
}

std::unique_ptr<sdk::MatmulPlan> BlockedKernel::create_plan(const sdk::MatmulProblem& problem,
                                                            const Parameters& parameters) {
  const Schedule schedule = read_schedule(parameters);
  return make_plan(processor_, schedule.transpose ? problem.transposed() : problem, schedule,
                   compute_);
}

}  // namespace cubedock::cpu
