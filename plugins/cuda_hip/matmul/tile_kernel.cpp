#include "cuda_hip/matmul/tile_kernel.hpp"

#include "cuda_hip/matmul/plan.hpp"
#include "cuda_hip/stream.hpp"

#include <cubedock/sdk/parameters.hpp>

#include <algorithm>
#include <cmath>

namespace cubedock::gpu {
namespace {

constexpr std::uint64_t max_split_k = 1024;
constexpr std::uint64_t reserved_shared_memory = 1024;  // What the system takes for each cube.

constexpr double cube_cycles = 1000;  // To find its tile, fill its stages and drain them.
constexpr double cluster_cycles = 1500;
constexpr double counter_cycles = 2500;
constexpr double cycles_per_split = 170;  // For each quad that a unit of the last cube adds up.
constexpr double line_bytes = 150;  // What starting a line is worth; twice that if it is unaligned.

Parameters tile_parameters(const TileShape& shape) {
  return {{"tile_m", std::to_string(shape.m)},
          {"tile_n", std::to_string(shape.n)},
          {"tile_k", std::to_string(shape.k)}};
}

std::uint64_t step_count(const sdk::MatmulProblem& problem, const TileShape& shape,
                         std::uint64_t split_k) {
  return divide_up(problem.k, split_k * shape.k);
}

}  // namespace

MatmulKernelInfo TileKernel::info() const {
  MatmulKernelInfo info{family_.name,
                        family_.description,
                        {},
                        {{"tile_m", "rows of a cube's tile"},
                         {"tile_n", "columns of a cube's tile"},
                         {"tile_k", "depth of one step along k"},
                         {"split_k", "cubes that share a tile's k, from 1 to 1024"},
                         {"reduction", "where they add up their sums: none, cluster or scratch"}}};
  if (family_.buffers) info.params["partition_buffering"] = "single or double";
  if (family_.max_stages != 0) {
    info.params["stages"] =
        "steps held in shared memory, from 2 to " + std::to_string(family_.max_stages);
  }
  for (const TileForm& form : family_.forms) {
    if (std::ranges::count(info.dtypes, form.input) == 0) info.dtypes.push_back(form.input);
  }
  return info;
}

std::vector<sdk::MatmulVariant> TileKernel::variants(const sdk::MatmulProblem& given,
                                                     const Parameters& fixed) const {
  const sdk::MatmulProblem problem = transposes(given) ? given.transposed() : given;
  check(problem);

  const auto fixed_stages = sdk::find_integer(fixed, "stages", 2, family_.max_stages);

  std::vector<sdk::MatmulVariant> variants;
  std::string reason;
  for (const TileForm& form : family_.forms) {
    if (form.input != problem.input) continue;
    for (const Split split : useful_splits(problem, form, fixed)) {
      const std::uint64_t split_k = split.count;
      const Choice choice{form, split,
                          fixed_stages.value_or(useful_stages(problem, form, split_k))};
      if (tile_count(problem, form.shape) > max_tile_count / split_k) {
        reason = "it has 2^31 tiles or more";
        continue;
      }
      if (split_k > 1 &&
          (!form.splits || tile_count(problem, form.shape) > Stream::counter_count)) {
        reason = "split_k must be 1 above " + std::to_string(Stream::counter_count) + " tiles";
        continue;
      }
      if (launch_of(problem, choice).shared_memory_size > figures().info.max_shared_memory_size) {
        reason = "the stages do not fit in shared memory";
        continue;
      }
      variants.push_back(describe(problem, choice));
      if (!family_.buffers) continue;
      variants.push_back(variants.back());
      variants.back().params["partition_buffering"] = "single";
      variants.back().estimated_seconds *= family_.single_buffering_cost;
    }
  }
  if (variants.empty()) sdk::refuse(reason);
  return variants;
}

std::unique_ptr<sdk::MatmulPlan> TileKernel::create_plan(const sdk::MatmulProblem& given,
                                                         const Parameters& parameters) {
  const sdk::MatmulProblem problem = transposes(given) ? given.transposed() : given;
  const auto form = std::ranges::find_if(family_.forms, [&](const TileForm& candidate) {
    return candidate.input == problem.input &&
           std::ranges::includes(parameters, tile_parameters(candidate.shape));
  });
  if (form == family_.forms.end()) sdk::refuse(family_.name + " has no such tile");
  const std::uint64_t split_k = sdk::find_integer(parameters, "split_k", 1, max_split_k).value();
  const Choice choice{*form,
                      {split_k, parameters.at("reduction") == "cluster"},
                      sdk::find_integer(parameters, "stages").value_or(0)};

  std::string name = family_.name + "_" + std::string{to_string(problem.input)} + "_" +
                     parameters.at("tile_m") + "x" + parameters.at("tile_n") + "x" +
                     parameters.at("tile_k");
  if (family_.buffers) name += "_" + parameters.at("partition_buffering");
  MatmulParameters p = make_parameters(problem, form->shape, split_k);
  p.stages = static_cast<std::uint32_t>(choice.stages);
  const Launch launch = launch_of(problem, choice);
  // In a longer launch, prefetching takes bandwidth from the kernel before it and gains nothing.
  p.prefetches = launch.cubes <= figures().info.multiprocessor_count &&
                 step_count(problem, form->shape, split_k) < choice.stages;
  return std::make_unique<Plan>(device_.function(family_.image, name), launch, p,
                                transposes(given));
}

bool TileKernel::transposes(const sdk::MatmulProblem& problem) const {
  return family_.short_side_first && problem.n < problem.m;
}

/// No split, and those that put up to one, two or all the cubes that fit on every multiprocessor.
std::vector<TileKernel::Split> TileKernel::useful_splits(const sdk::MatmulProblem& problem,
                                                         const TileForm& form,
                                                         const Parameters& fixed) const {
  const std::uint64_t max_cluster_size = figures().max_cluster_size;
  if (const auto count = sdk::find_integer(fixed, "split_k", 1, max_split_k)) {
    if (*count == 1 || *count > max_cluster_size) return {{*count, false}};
    return {{*count, true}, {*count, false}};
  }
  std::vector<Split> splits{{}};
  if (!form.splits) return splits;
  const std::uint64_t tiles = tile_count(problem, form.shape);
  const std::uint64_t steps = step_count(problem, form.shape, 1);
  const auto propose = [&](std::uint64_t wanted, bool clustered) {
    wanted = std::clamp<std::uint64_t>(wanted, 1, clustered ? max_cluster_size : max_split_k);
    // The fewest splits that are as short as the wanted ones, so that none is empty.
    const Split split{divide_up(steps, divide_up(steps, wanted)), clustered};
    if (split.count > 1 && std::ranges::count(splits, split) == 0) splits.push_back(split);
  };
  const std::uint64_t multiprocessors = figures().info.multiprocessor_count;
  for (const std::uint64_t each : {std::uint64_t{1}, std::uint64_t{2}, form.resident_cubes}) {
    std::uint64_t size = max_cluster_size;
    while (size > 1 && cubes_in_turn(figures(), tiles * size, size) > each) --size;
    propose(size, true);
    propose(each * multiprocessors / tiles, false);
  }
  if (tiles <= multiprocessors) propose(2, true);
  // The last cube adds up all the splits, so a long k may be quickest with some left idle.
  const auto balanced = static_cast<std::uint64_t>(2 * std::sqrt(steps));
  if (balanced > max_cluster_size && balanced * tiles < multiprocessors) propose(balanced, false);
  return splits;
}

/// As many as can be used, while leaving room for a second cube or for the next kernel's first.
std::uint64_t TileKernel::useful_stages(const sdk::MatmulProblem& problem, const TileForm& form,
                                        std::uint64_t split_k) const {
  if (family_.max_stages == 0) return 0;
  const std::uint64_t in_turn =
      divide_up(tile_count(problem, form.shape) * split_k, figures().info.multiprocessor_count);
  const std::uint64_t sharing = std::min(std::max<std::uint64_t>(in_turn, 2), form.resident_cubes);
  const std::uint64_t total = figures().shared_memory_per_multiprocessor - cache_needed(problem);
  const std::uint64_t room = total / sharing - reserved_shared_memory;
  const std::uint64_t wanted = step_count(problem, form.shape, split_k) + 1;
  return std::clamp<std::uint64_t>(std::min(wanted, room / form.stage_size), 2, family_.max_stages);
}

Launch TileKernel::launch_of(const sdk::MatmulProblem& problem, const Choice& choice) const {
  const TileForm& form = choice.form;

  return {tile_count(problem, form.shape) * choice.split.count, form.units,
          static_cast<unsigned>(std::max(choice.stages * form.stage_size, form.sums_size)),
          choice.split.clustered ? static_cast<unsigned>(choice.split.count) : 1};
}

Workload TileKernel::workload_of(const sdk::MatmulProblem& problem, const Choice& choice) const {
  const TileShape& shape = choice.form.shape;
  const Launch launch = launch_of(problem, choice);
  const MatmulParameters p = make_parameters(problem, shape);
  const auto rows = static_cast<double>(std::min<std::uint64_t>(shape.m, problem.m));
  const auto columns = static_cast<double>(std::min<std::uint64_t>(shape.n, problem.n));
  const auto steps = static_cast<double>(step_count(problem, shape, choice.split.count));
  const Cycles step = step_cycles(problem, choice.form, choice.stages);
  const double output_cycles = choice.split.count > 1 || p.fused ? 0.39 : p.d_aligned ? 0.1 : 0.13;
  // An unaligned row ends inside a sector, which favours wide tiles over tall ones.
  const double row_cycles = output_cycles * (shape.n + (p.d_aligned ? 0 : 4));
  const auto bytes_for_each_k = [&](const Factor& factor, double extent) {
    const double lines = factor.k_major ? extent / shape.k : 1;
    return extent * static_cast<double>(size_of(problem.input)) +
           lines * line_bytes * (factor.alignment < 16 ? 2 : 1);
  };

  Workload work;
  work.cubes = launch.cubes;
  work.cluster_size = launch.cluster_size;
  work.resident_cubes =
      std::clamp<std::uint64_t>(figures().shared_memory_per_multiprocessor /
                                    (launch.shared_memory_size + reserved_shared_memory),
                                1, choice.form.resident_cubes);
  work.per_cube = {
      cube_cycles + steps * step.busy + width_factor(problem.input) * row_cycles * rows,
      steps * step.stalled + (choice.split.clustered ? cluster_cycles : 0)};
  work.bytes_read = static_cast<double>(tile_count(problem, shape)) *
                    static_cast<double>(problem.k) *
                    (bytes_for_each_k(p.a, rows) + bytes_for_each_k(p.b, columns));
  if (choice.split.count > launch.cluster_size) {
    const double quads_per_unit = std::max(rows * shape.n / 4 / launch.units, 1.0);
    work.tail_cycles = counter_cycles +
                       cycles_per_split * quads_per_unit * static_cast<double>(choice.split.count);
  }
  return work;
}

sdk::MatmulVariant TileKernel::describe(const sdk::MatmulProblem& problem,
                                        const Choice& choice) const {
  const TileShape& shape = choice.form.shape;
  const Workload work = workload_of(problem, choice);
  const bool through_memory = choice.split.count > work.cluster_size;
  sdk::MatmulVariant variant{tile_parameters(shape), estimate_seconds(figures(), problem, work)};
  variant.params["split_k"] = std::to_string(choice.split.count);
  variant.params["reduction"] = through_memory           ? "scratch"
                                : choice.split.clustered ? "cluster"
                                                         : "none";
  if (family_.max_stages != 0) variant.params["stages"] = std::to_string(choice.stages);
  if (family_.buffers) variant.params["partition_buffering"] = "double";
  if (through_memory) {
    variant.scratch_size =
        work.cubes * shape.m * shape.n * std::max<std::uint64_t>(size_of(problem.input), 4);
  }
  return variant;
}

}  // namespace cubedock::gpu
