#include "matmul/hopper/candidates.hpp"

#include <cubedock/sdk/parameters.hpp>

#include <algorithm>
#include <string>

namespace cubedock::gpu::hopper {
namespace {

/// The kernel counts jobs, elements and positions in 31 bits.
constexpr std::uint64_t max_count = std::uint64_t{1} << 31;
constexpr std::uint64_t max_extent = max_count / 4;

/// Why the reduction does not go with the other parameters, if it does not.
const char* find_clash(const Tiling& tiling) {
  if ((tiling.reduction == Reduction::None) != (tiling.split_k == 1)) {
    return "reduction is none where split_k is 1, and only there";
  }
  if (tiling.reduction == Reduction::Cluster && tiling.multicast != Multicast::None) {
    return "a cluster either adds slices or shares an operand, not both";
  }
  return nullptr;
}

/// Tries the values of one parameter after another. Those that are not fixed take only the values
/// that could win.
class Search {
 public:
  Search(const Machine& machine, const FixedTiling& fixed) : machine_(machine), fixed_(fixed) {}

  void try_tiles(const Product& product, bool transpose) {
    std::vector<unsigned> heights{group_rows};
    if (product.problem.m > group_rows) heights.push_back(2 * group_rows);
    for (const unsigned tile_m : sdk::fixed_or(fixed_.tile_m, heights)) {
      for (const unsigned tile_n : widths_of(product.family)) {
        if (fixed_.tile_n.value_or(tile_n) != tile_n) continue;
        try_splits(product, {.tile_m = tile_m, .tile_n = tile_n, .transpose = transpose});
        if (tile_n >= product.problem.n) break;
      }
    }
  }

  [[nodiscard]] std::vector<Candidate> finish() && {
    if (found_.empty()) sdk::refuse(obstacle_);
    std::ranges::stable_sort(found_, {}, &Candidate::seconds);
    return std::move(found_);
  }

 private:
  void try_splits(const Product& product, Tiling tiling) {
    const std::vector all{Reduction::None, Reduction::Cluster, Reduction::Scratch};
    const std::uint64_t tiles = Geometry{product, tiling}.jobs;
    tiling.multicast = fixed_.multicast.value_or(Multicast::None);
    for (const Reduction reduction : sdk::fixed_or(fixed_.reduction, all)) {
      tiling.reduction = reduction;
      for (const unsigned split_k :
           sdk::fixed_or(fixed_.split_k, splits(product, tiles, reduction))) {
        tiling.split_k = split_k;
        // A clash that nobody asked for must not hide the reason why the rest cannot run.
        if (fixed_.reduction || find_clash(tiling) == nullptr) try_pairs(product, tiling);
      }
    }
  }

  [[nodiscard]] std::vector<unsigned> splits(const Product& product, std::uint64_t tiles,
                                             Reduction reduction) const {
    if (reduction == Reduction::None) return {1};
    const std::uint64_t multiprocessors = machine_.figures.info.multiprocessor_count;
    std::vector<unsigned> values;
    const auto add = [&](std::uint64_t value) {
      if (value > (values.empty() ? 1 : values.back()) && value <= product.blocks) {
        values.push_back(static_cast<unsigned>(value));
      }
    };
    if (reduction == Reduction::Cluster) {
      for (unsigned size = 2; size <= max_cluster_size && tiles * size <= multiprocessors; ++size) {
        add(size);
      }
    } else {
      // The counts that fill a quarter of a wave, half of one, one and two.
      for (const unsigned quarters : {1, 2, 4, 8}) add(multiprocessors * quarters / 4 / tiles);
    }
    if (values.empty() && fixed_.reduction) values.push_back(2);
    return values;
  }

  void try_pairs(const Product& product, Tiling tiling) {
    std::vector options{Multicast::None};
    if (tiling.reduction != Reduction::Cluster) {
      if (product.problem.n > tiling.tile_n) options.push_back(Multicast::A);
      if (product.problem.m > tiling.tile_m) options.push_back(Multicast::B);
    }
    for (const Multicast multicast : sdk::fixed_or(fixed_.multicast, options)) {
      tiling.multicast = multicast;
      try_stages(product, tiling);
    }
  }

  void try_stages(const Product& product, Tiling tiling) {
    const Geometry geometry{product, tiling};
    const DeviceFigures& figures = machine_.figures;
    const std::uint64_t steps = divide_up(geometry.jobs, figures.info.multiprocessor_count) *
                                divide_up(product.blocks, tiling.split_k) * product.steps_per_block;
    // A ring that is no deeper than the work leaves room for a cube of the next kernel.
    const unsigned fitting = geometry.stages_within(figures.info.max_shared_memory_size);
    const std::vector depths{
        narrow(std::max<std::uint64_t>(std::min<std::uint64_t>(fitting, steps), 2))};
    for (const unsigned stages : sdk::fixed_or(fixed_.stages, depths)) {
      tiling.stages = stages;
      if (const char* obstacle = find_obstacle(product, tiling, geometry)) {
        obstacle_ = obstacle;
      } else {
        found_.push_back(
            {tiling, estimate_seconds(machine_, product, tiling, geometry), geometry.scratch_size});
      }
    }
  }

  [[nodiscard]] const char* find_obstacle(const Product& product, const Tiling& tiling,
                                          const Geometry& geometry) const {
    const sdk::MatmulProblem& problem = product.problem;
    if (tiling.split_k > product.blocks) return "k is too short for that many slices";
    if (const char* clash = find_clash(tiling)) return clash;
    if (geometry.cluster_size > max_cluster_size ||
        machine_.usable_multiprocessors[geometry.cluster_size] == 0) {
      return "the device has no cluster of that size";
    }
    if (tiling.stages > geometry.stages_within(machine_.figures.info.max_shared_memory_size)) {
      return "the stages do not fit in shared memory";
    }
    if (geometry.jobs >= max_count) return "the output has 2^31 tiles or more";
    if (tiling.reduction == Reduction::Scratch &&
        problem.batch * problem.m * problem.n >= max_count) {
      return "the output is too large for its slices to go to scratch memory";
    }
    return nullptr;
  }

  const Machine& machine_;
  const FixedTiling& fixed_;
  std::vector<Candidate> found_;
  const char* obstacle_ = "no tiling has these parameters";
};

void check_width(Family family, unsigned tile_n) {
  const auto widths = widths_of(family);
  if (std::ranges::find(widths, tile_n) != widths.end()) return;
  std::string offered;
  for (const unsigned width : widths)
    offered += (offered.empty() ? "" : ", ") + std::to_string(width);
  sdk::refuse("tile_n cannot be " + std::to_string(tile_n) + " for this type; it may be " +
              offered);
}

}  // namespace

std::vector<Candidate> find_candidates(const Machine& machine, const sdk::MatmulProblem& problem,
                                       const FixedTiling& fixed) {
  if (std::max({problem.batch, problem.m, problem.n, problem.k}) > max_extent) {
    sdk::refuse("an extent exceeds 2^29");
  }
  if (fixed.tile_n) check_width(family_of(problem), *fixed.tile_n);
  // A tile's height is a multiple of 64, so only its width can fit a few rows closely.
  std::vector transposes{false};
  if (problem.m > 1 || problem.n > 1) transposes.push_back(true);

  Search search{machine, fixed};
  for (const bool transpose : sdk::fixed_or(fixed.transpose, transposes)) {
    search.try_tiles(Product{problem, transpose}, transpose);
  }
  return std::move(search).finish();
}

}  // namespace cubedock::gpu::hopper
