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
  const View& leader = space.views[space.leader].value();
  if (leader.rank == 0 || leader.strides[leader.rank - 1] != 1) return 1;
  std::uint64_t steps = leader.offset, width = 1, most = 16;
  for (std::size_t axis = 0; axis + 1 < leader.rank; ++axis) {
    steps |= leader.strides[axis] * size_of(leader.dtype);
  }
  for (std::size_t operand = 0; operand < space.views.size(); ++operand) {
    const std::optional<View>& view = space.views[operand];
    if (!view || !space.axes_of(operand)[leader.rank - 1]) continue;
    width = std::max(width, 16 / size_of(view->dtype));
    most = std::min(most, 32 / size_of(view->dtype));
  }
  return steps % 16 == 0 ? static_cast<std::uint32_t>(std::min(width, most)) : 1;
}

class Search {
 public:
  Search(const Formula& formula, const Space& space, const DeviceInfo& device,
         const KernelTarget& target)
      : space_(space),
        device_(device),
        model_(formula, space, device, target),
        reduces_(formula.reduces()) {
    for (std::size_t operand = formula.results.size(); operand < space.views.size(); ++operand) {
      has_transposed_ |= space.is_transposed(operand);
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
          if (count * width > max_held_elements) break;
          try_strategies({Strategy::Held, width, count, group, rows}, slots, row_slots);
          if (std::uint64_t{count} * group >= slots) break;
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
    for (const std::uint64_t each : {1, 2, 4, 8}) {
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
  std::map<std::tuple<Strategy, std::uint32_t, std::uint32_t, bool>, std::vector<EstimatedTiling>>
      best_;
};

}  // namespace

View slots_of(const Space& space, AxisRange axes, std::uint32_t width) {
  View slots{.rank = axes.size()};
  for (std::size_t axis = axes.begin; axis < axes.end; ++axis) {
    const std::uint64_t step = axis + 1 == space.whole.rank ? width : 1;
    slots.shape[axis - axes.begin] = divide_up(space.whole.shape[axis], step);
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
