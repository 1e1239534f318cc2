#include "formula/tiling.hpp"

#include "execution/kernels/built_in.hpp"
#include "formula/cost_model.hpp"
#include "operation/workload.hpp"

#include <algorithm>
#include <bit>
#include <map>

namespace cubedock::formula {
namespace {

using detail::divide_up;

constexpr std::size_t kept_of_each_kind = 2;
constexpr std::array<std::uint32_t, 10> counts{1, 2, 3, 4, 6, 8, 12, 16, 24, 32};
constexpr std::uint32_t max_held_elements = 64, max_turn_elements = 32;
/// A unit adds its turns one after the other, and so the error of a sum grows with them.
constexpr std::uint64_t max_turns = 2048;

/// 16 bytes of the smallest type and at most 32 of the largest, if the leader's addresses allow.
std::uint32_t widest_vector(const Space& space) {
  if (!space.suits_vectors(space.leader)) return 1;
  std::uint64_t width = 1, most = 16;
  for (std::size_t operand = 0; operand < space.views.size(); ++operand) {
    const std::optional<View>& view = space.views[operand];
    if (!view || !space.axes_of(operand)[space.whole.rank - 1]) continue;
    width = std::max(width, 16 / size_of(view->dtype));
    most = std::min(most, 32 / size_of(view->dtype));
  }
  return static_cast<std::uint32_t>(std::min(width, most));
}

class Search {
 public:
  Search(const Formula& formula, const Space& space, const DeviceInfo& device,
         const KernelTarget& target)
      : space_(space),
        device_(device),
        model_(formula, space, device, target),
        reduces_(formula.reduces()) {
    for (std::size_t operand = 0; operand < space.views.size(); ++operand) {
      has_transposed_ |= staging_of(space, Strategy::Tiled, operand) != Staging::None;
      if (staging_of(space, Strategy::Staged, operand) == Staging::None) continue;
      const std::uint64_t size = size_of(space.views[operand].value().dtype);
      least_staged_rows_ = std::max(least_staged_rows_, 16 / size);
    }
  }

  void try_width(std::uint32_t width) {
    const std::uint64_t slots = slots_of(space_, space_.along, width).element_count();
    const std::uint64_t row_slots = slots_of(space_, space_.kept, width).element_count();
    const std::uint32_t least = detail::is_gpu(device_) ? 64 : device_.plane_size;
    const std::uint32_t most = std::bit_floor(detail::max_units_of(device_));
    for (std::uint32_t group = 1; group <= std::min<std::uint64_t>(most, std::bit_ceil(slots));
         group *= 2) {
      const auto all_rows = std::min<std::uint64_t>(most / group, std::bit_ceil(row_slots));
      for (auto rows = static_cast<std::uint32_t>(all_rows); rows != 0; rows /= 2) {
        if (rows != all_rows && rows * group < least) break;
        for (const std::uint32_t count : counts) {
          const bool covers = std::uint64_t{count} * group >= slots;
          const auto own = static_cast<std::uint32_t>(
              covers && is_large(space_)
                  ? std::max<std::uint64_t>(divide_up(slots, std::uint64_t{group}), 1)
                  : count);
          if (own * width > max_held_elements) break;
          try_strategies({Strategy::Held, width, own, group, rows}, slots, row_slots);
          if (covers) break;
        }
      }
    }
  }

  [[nodiscard]] std::vector<EstimatedTiling> result() const {
    std::vector<EstimatedTiling> all;
    for (const auto& [kind, best] : best_) all.insert(all.end(), best.begin(), best.end());
    return all;
  }

 private:
  void try_strategies(Tiling tiling, std::uint64_t slots, std::uint64_t row_slots) {
    const std::uint64_t turns = divide_up(slots, std::uint64_t{tiling.count} * tiling.group);
    const auto consider = [&](Strategy strategy, std::uint64_t parts) {
      tiling.strategy = strategy;
      tiling.parts = parts;
      keep({tiling, model_.seconds(tiling, row_slots, turns)});
    };
    const bool is_round = std::has_single_bit(tiling.count);
    if (turns == 1 && tiling.width == 1 && least_staged_rows_ != 0 &&
        tiling.rows >= least_staged_rows_) {
      consider(Strategy::Staged, 1);
    }
    if (!reduces_) {
      consider(Strategy::Held, turns);
      if (has_transposed_ && is_round && tiling.rows >= tiling.width)
        consider(Strategy::Tiled, turns);
      return;
    }
    if (turns <= 1) consider(Strategy::Held, 1);
    if (!is_round || tiling.count * tiling.width > max_turn_elements) return;
    if (turns <= max_turns) consider(Strategy::Looped, 1);
    const std::uint64_t blocks = divide_up(row_slots, std::uint64_t{tiling.rows});
    std::uint64_t tried = 0;
    for (const std::uint64_t each : {1, 2, 4, 8, 24, 72}) {
      const std::uint64_t wanted = std::min(each * device_.multiprocessor_count / blocks, turns);
      const std::uint64_t parts = std::max({wanted, divide_up(turns, max_turns), std::uint64_t{2}});
      if (std::exchange(tried, parts) != parts) consider(Strategy::Split, parts);
    }
  }

  void keep(const EstimatedTiling& found) {
    auto& best = best_[{found.tiling.strategy, found.tiling.width, found.tiling.count,
                        found.tiling.units() > 256}];
    if (best.size() == kept_of_each_kind && found.seconds >= best.back().seconds) return;
    if (!model_.fits(found.tiling)) return;
    best.insert(std::ranges::upper_bound(best, found.seconds, {}, &EstimatedTiling::seconds),
                found);
    if (best.size() > kept_of_each_kind) best.pop_back();
  }

  const Space& space_;
  const DeviceInfo& device_;
  CostModel model_;
  bool reduces_, has_transposed_ = false;
  std::uint64_t least_staged_rows_ = 0;  ///< So many start on 16 bytes. 0 if no operand is dense.
  std::map<std::tuple<Strategy, std::uint32_t, std::uint32_t, bool>, std::vector<EstimatedTiling>>
      best_;
};

}  // namespace

Staging staging_of(const Space& space, Strategy strategy, std::size_t operand) {
  if (strategy == Strategy::Tiled && operand >= space.result_count && space.is_transposed(operand))
    return Staging::Tile;
  const bool has_dense_rows = space.whole.rank == 2 && space.kept.end == 1 &&
                              space.suits_vectors(operand) &&
                              space.views[operand].value().strides[0] == space.row_length();
  return strategy == Strategy::Staged && has_dense_rows ? Staging::Rows : Staging::None;
}

lang::Vectors vectors_of(const Space& space, const Tiling& tiling, std::size_t operand) {
  using enum lang::Vectors;
  if (tiling.width == 1 || !space.views[operand]) return Plain;
  const View& own = space.views[operand].value();
  const bool is_tile = staging_of(space, tiling.strategy, operand) == Staging::Tile;
  if (is_tile ? own.strides[own.rank - 2] != 1 || own.offset % 16 != 0
              : !space.suits_vectors(operand)) {
    return Plain;
  }
  if (is_tile || !space.is_shifted(tiling.width))
    return space.has_aligned_runs(operand) ? Plain : Skewed;
  const std::uint64_t granule = std::min<std::uint64_t>(tiling.width, 16 / size_of(own.dtype));
  const bool keeps_pace =
      std::equal(own.strides.begin(), own.strides.begin() + own.rank,
                 space.views[space.pacer()].value().strides.begin(),
                 [&](std::uint64_t a, std::uint64_t b) { return a % granule == b % granule; });
  return keeps_pace ? InPhase : Skewed;
}

View slots_of(const Space& space, AxisRange axes, std::uint32_t width) {
  View slots{.rank = axes.size()};
  for (std::size_t axis = axes.begin; axis < axes.end; ++axis) {
    const std::uint64_t step = axis + 1 == space.whole.rank ? width : 1;
    const std::uint64_t before = space.is_shifted(width) ? step - 1 : 0;
    slots.shape[axis - axes.begin] = divide_up(before + space.whole.shape[axis], step);
  }
  return slots;
}

std::uint64_t block_count(const Space& space, const Tiling& tiling) {
  const View slots = slots_of(space, space.kept, tiling.width);
  const std::uint64_t rows = tiling.rows, count = slots.element_count();
  if (tiling.strategy != Strategy::Tiled) return divide_up(count, rows);
  // A tile lies within the last two axes.
  const std::uint64_t height = slots.shape[slots.rank - 1];
  return count / height * divide_up(height, rows);
}

std::uint64_t turn_count(const Space& space, const Tiling& tiling) {
  return divide_up(slots_of(space, space.along, tiling.width).element_count(),
                   std::uint64_t{tiling.count} * tiling.group);
}

std::vector<EstimatedTiling> tilings_for(const Formula& formula, const Space& space,
                                         const DeviceInfo& device, const KernelTarget& target) {
  Search search{formula, space, device, target};
  search.try_width(1);
  if (const std::uint32_t width = widest_vector(space); width > 1) search.try_width(width);
  return search.result();
}

}  // namespace cubedock::formula
