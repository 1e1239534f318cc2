#include "matmul/hopper/candidates.hpp"

#include <cubedock/sdk/parameters.hpp>

#include <algorithm>
#include <array>
#include <string>
#include <utility>

namespace cubedock::gpu::hopper {
namespace {

/// The tiles that get a full estimate, and the best of those, which are then tried in every team.
constexpr std::size_t estimated_tiles = 96;
constexpr std::size_t tiles_in_teams = 16;
constexpr std::uint64_t long_job = 48;  // In blocks of K.

/// Others are seldom quicker, and strand more multiprocessors.
constexpr std::array<Multicast, 9> useful_teams{
    {{2, 1}, {1, 2}, {2, 2}, {3, 1}, {1, 3}, {4, 1}, {1, 4}, {4, 2}, {2, 4}}};

void keep_cheapest(std::vector<Candidate>& candidates, std::size_t count) {
  std::ranges::stable_sort(candidates, {}, &Candidate::seconds);
  candidates.resize(std::min(candidates.size(), count));
}

/// Thousands of tilings can run a problem, so the search narrows them in steps. A parameter that is
/// not fixed takes only the values that could win.
class Search {
 public:
  Search(const Machine& machine, const sdk::MatmulProblem& problem, const FixedTiling& fixed)
      : machine_(machine), fixed_(fixed), products_{{{problem, false}, {problem, true}}} {}

  [[nodiscard]] std::vector<Candidate> run() && {
    // A tile's height is a multiple of 64, so only its width can fit a few rows closely.
    const sdk::MatmulProblem& problem = products_[0].problem;
    std::vector transposes{false};
    if (problem.m > 1 || problem.n > 1) transposes.push_back(true);
    for (const bool transpose : sdk::fixed_or(fixed_.transpose, transposes)) try_tiles(transpose);
    if (found_.empty()) sdk::refuse(obstacle_);

    is_rough_ = false;
    for (const Candidate& tile : take_cheapest(estimated_tiles)) try_stages(tile.tiling);
    keep_cheapest(found_, found_.size());
    if (!fixed_.multicast) {
      const std::size_t count = std::min(found_.size(), tiles_in_teams);
      for (std::size_t i = 0; i < count; ++i) try_teams(found_[i].tiling);
    }
    return take_cheapest(found_.size());
  }

 private:
  [[nodiscard]] const Product& product_of(const Tiling& tiling) const {
    return products_[tiling.transpose ? 1 : 0];
  }

  std::vector<Candidate> take_cheapest(std::size_t count) {
    keep_cheapest(found_, count);
    return std::exchange(found_, {});
  }

  void try_tiles(bool transpose) {
    Tiling tiling{.multicast = fixed_.multicast.value_or(Multicast{}), .transpose = transpose};
    const Product& product = product_of(tiling);
    const std::uint64_t m = product.problem.m, n = product.problem.n;
    std::vector heights{group_rows};
    while (heights.back() < std::min<std::uint64_t>(m, max_tile_m)) {
      heights.push_back(heights.back() + group_rows);
    }
    for (const unsigned tile_m : sdk::fixed_or(fixed_.tile_m, heights)) {
      std::uint64_t columns = 0;
      for (const unsigned tile_n : widths_of(product.family, tile_m)) {
        if (fixed_.tile_n.value_or(tile_n) != tile_n) continue;
        // A wider tile that saves no column of tiles gains only where it is made of whole panels.
        const std::uint64_t before = std::exchange(columns, divide_up(n, tile_n));
        if (columns == before && (tile_n % panel_side != 0 || columns == 1)) continue;
        tiling.tile_m = tile_m;
        tiling.tile_n = tile_n;
        try_splits(tiling, product.problem.batch * divide_up(m, tile_m) * columns);
      }
    }
  }

  void try_splits(Tiling tiling, std::uint64_t tiles) {
    for (const Reduction reduction : {Reduction::None, Reduction::Cluster, Reduction::Scratch}) {
      if (fixed_.reduction.value_or(reduction) != reduction) continue;
      tiling.reduction = reduction;
      for (const unsigned split_k : sdk::fixed_or(fixed_.split_k, splits(tiling, tiles))) {
        tiling.split_k = split_k;
        if ((reduction == Reduction::None) == (split_k == 1)) {
          try_stages(tiling);
        } else if (fixed_.reduction) {
          obstacle_ = "reduction is none where split_k is 1, and only there";
        }
      }
    }
  }

  [[nodiscard]] std::vector<unsigned> splits(const Tiling& tiling, std::uint64_t tiles) const {
    if (tiling.reduction == Reduction::None) return {1};
    const std::uint64_t multiprocessors = machine_.figures.info.multiprocessor_count;
    std::vector<unsigned> values;
    const auto add = [&](std::uint64_t value) {
      if (value > (values.empty() ? 1 : values.back()) && value <= product_of(tiling).blocks) {
        values.push_back(static_cast<unsigned>(value));
      }
    };
    if (tiling.reduction == Reduction::Cluster) {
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

  void try_teams(Tiling tiling) {
    const sdk::MatmulProblem& problem = product_of(tiling).problem;
    for (const Multicast team : useful_teams) {
      tiling.multicast = team;
      if (std::uint64_t{team.a - 1} * tiling.tile_n < problem.n &&
          std::uint64_t{team.b - 1} * tiling.tile_m < problem.m) {
        add(tiling, Geometry{product_of(tiling), tiling});
      }
    }
  }

  void try_stages(Tiling tiling) {
    const Product& product = product_of(tiling);
    const Geometry geometry{product, tiling};
    const DeviceFigures& figures = machine_.figures;
    const std::uint64_t steps = divide_up(geometry.jobs, figures.info.multiprocessor_count) *
                                divide_up(product.blocks, tiling.split_k) * product.steps_per_block;
    // A ring that is no deeper than the work leaves room for a cube of the next kernel.
    unsigned last = 0;
    const auto try_within = [&](std::uint64_t size, unsigned pieces) {
      const auto fitting = std::min<std::uint64_t>(geometry.stages_within(size, pieces), steps);
      tiling.stages = fixed_.stages.value_or(std::max(narrow(fitting), 2U));
      if (std::exchange(last, tiling.stages) != tiling.stages) add(tiling, geometry);
    };
    try_within(figures.info.max_shared_memory_size, 1);
    if (is_rough_) return;
    // Only short jobs wait for their output often enough to repay a second piece.
    if (product.blocks < long_job) try_within(figures.info.max_shared_memory_size, 2);
    if (geometry.can_share) try_within(half_of_shared_memory(figures), 1);
  }

  void add(const Tiling& tiling, const Geometry& geometry) {
    if (const char* obstacle = find_obstacle(tiling, geometry)) {
      obstacle_ = obstacle;
      return;
    }
    const Estimate estimate{machine_, product_of(tiling), tiling, geometry};
    found_.push_back(
        {tiling, is_rough_ ? estimate.rough_seconds() : estimate.seconds(), geometry.scratch_size});
  }

  [[nodiscard]] const char* find_obstacle(const Tiling& tiling, const Geometry& geometry) const {
    const sdk::MatmulProblem& problem = product_of(tiling).problem;
    if (tiling.split_k > product_of(tiling).blocks) return "k is too short for that many slices";
    if (tiling.reduction == Reduction::Cluster && tiling.tile_m == max_tile_m) {
      return "a cluster does not add the slices of a tile with 256 rows";
    }
    if (geometry.cluster_size > max_cluster_size ||
        machine_.usable_multiprocessors[geometry.cluster_size] == 0) {
      return "the device has no cluster of that size";
    }
    if (tiling.stages > geometry.stages_within(machine_.figures.info.max_shared_memory_size, 1)) {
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
  std::array<Product, 2> products_;  ///< As it is, and transposed.
  std::vector<Candidate> found_;
  bool is_rough_ = true;
  const char* obstacle_ = "no tiling has these parameters";
};

void check_width(Family family, unsigned tile_m, unsigned tile_n) {
  const auto widths = widths_of(family, tile_m);
  if (widths.empty() || std::ranges::find(widths, tile_n) != widths.end()) return;
  std::string offered;
  for (const unsigned width : widths) {
    offered += (offered.empty() ? "" : ", ") + std::to_string(width);
  }
  sdk::refuse("tile_n cannot be " + std::to_string(tile_n) +
              " for this type and tile_m; it may be " + offered);
}

}  // namespace

std::vector<Candidate> find_candidates(const Machine& machine, const sdk::MatmulProblem& problem,
                                       const FixedTiling& fixed) {
  check_extents(problem);
  if (fixed.tile_n) {
    check_width(family_of(problem), fixed.tile_m.value_or(group_rows), *fixed.tile_n);
  }
  return Search{machine, problem, fixed}.run();
}

}  // namespace cubedock::gpu::hopper
