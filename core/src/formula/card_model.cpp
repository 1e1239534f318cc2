// The cost model's part for cards.
#include "formula/card_constants.hpp"
#include "formula/cost_model.hpp"
#include "operation/workload.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <numeric>
#include <utility>

namespace cubedock::formula {
namespace {

namespace card = detail::card;
namespace cost = fitted::cost;
namespace kept = fitted::kept;

/// More than the greatest, so that the others still count.
double bottleneck(std::initializer_list<double> times) {
  return std::sqrt(std::inner_product(times.begin(), times.end(), times.begin(), 0.0));
}

double divisions_for(AxisRange axes) {
  return cost::division * static_cast<double>(std::max<std::size_t>(axes.size(), 1) - 1);
}

/// The turns that shared memory takes to serve a plane, whose groups each access a staged row.
std::uint32_t bank_turns(const Tiling& tiling, std::uint64_t row_length, std::uint64_t size) {
  constexpr std::uint32_t banks = 32, bank_size = 4;
  std::array<std::uint32_t, banks> words{};
  std::uint64_t last = UINT64_MAX;
  for (std::uint32_t lane = 0; lane < banks; ++lane) {
    const std::uint64_t word =
        (lane / tiling.group * row_length + lane % tiling.group) * size / bank_size;
    if (std::exchange(last, word) != word) ++words[word % banks];
  }
  return std::ranges::max(words);
}

}  // namespace

CostModel::Accesses CostModel::accesses_of(const Tiling& tiling, const Demand& demand) const {
  const double width = tiling.width;
  Accesses all;
  for (std::size_t operand = 0; operand < space_.views.size(); ++operand) {
    if (!space_.varies(operand)) continue;
    const View& view = space_.views[operand].value();
    const Staging staging = staging_of(space_, tiling.strategy, operand);
    const bool is_output = operand < space_.result_count;
    const bool is_skewed = vectors_of(space_, tiling, operand) == lang::Vectors::Skewed;
    const bool is_scalar = width == 1 || (is_output && is_skewed) || view.offset % 16 != 0 ||
                           (staging != Staging::Tile && !space_.suits_vectors(operand));
    const bool is_repeated = space_.axes_of(operand).count() != space_.whole.rank;
    const double words = width * static_cast<double>(size_of(view.dtype)) / 4;

    double each = is_scalar ? width * cost::scalar : cost::vector + (is_skewed ? cost::skew : 0);
    if (staging == Staging::Rows) each = cost::staged;
    if (staging == Staging::Tile) each += width * cost::tile;
    if (staging == Staging::Tile || space_.is_across()) each += cost::address;
    const double uses = is_output || is_repeated ? 1 : demand.passes;
    all.instructions += uses * (each + width * cost::conversion);
    if (!is_repeated)
      all.requests += uses * (is_scalar && staging != Staging::Rows ? width : words / 4);
    if (is_output && !is_scalar) all.at_edges += cost::edge_store;
    if (is_output) continue;
    all.registers += kept::loaded * std::max(words, is_scalar ? width : 0) *
                     (is_repeated ? kept::repeated
                      : is_skewed ? kept::skewed
                                  : 1);
  }
  return all;
}

double CostModel::instructions_on_gpu(const Tiling& tiling, const Demand& demand, const Load& load,
                                      const Accesses& accesses) const {
  const bool is_across = space_.is_across(), is_shifted = space_.is_shifted(tiling.width);
  const double width = tiling.width, count = tiling.count, plane = target_.plane_size;
  const double merge = cost::merge * demand.merge * (is_across ? width : 1);
  const double vector = width * demand.arithmetic * cost::arithmetic + accesses.instructions +
                        divisions_for(space_.along);

  // Some of a unit's vectors may lie outside the row, or across its ends.
  const double slots = row_length_ / (is_across ? 1 : width) / tiling.group;
  const double together = tiling.is_held() && tiling.parts == 1 ? 1 : count;
  const double unsure = std::ceil(slots / count) * count - std::floor(slots / together) * together +
                        (is_shifted ? together : 0);
  const double ends = is_shifted ? 2 : std::fmod(last_extent_, width) != 0 ? 1 : 0;
  const double masks =
      demand.stages == 0 ? 0 : cost::mask * unsure * demand.arithmetic * (ends != 0 ? width : 1);
  const double edges = ends * accesses.at_edges * std::min(1.0, plane / tiling.group);

  const bool spans_planes = (is_across ? tiling.units() : tiling.group) > plane;
  return load.launches * (cost::start + divisions_for(space_.kept)) +
         (masks + edges) / static_cast<double>(tiling.parts) +
         load.turns *
             (count * vector + (tiling.is_held() ? 0 : merge + cost::turn * demand.passes)) +
         merge * std::bit_width(tiling.group - 1) +
         (spans_planes ? demand.stages * cost::shared_merge : 0);
}

double CostModel::registers_on_gpu(const Tiling& tiling, const Demand& demand,
                                   const Accesses& accesses) const {
  double each = tiling.is_held() && demand.stages * outputs_ != 0 ? kept::held : 0;
  if (space_.is_shifted(tiling.width) && demand.stages != 0)
    each += tiling.is_held() ? kept::masked : kept::masked_in_turns;
  return kept::always + tiling.count * (accesses.registers + tiling.width * each) +
         kept::state * demand.state_size / 4 * (space_.is_across() ? tiling.width : 1);
}

double CostModel::moving_on_gpu(const Tiling& tiling, const Load& load, double read_again,
                                double resident) const {
  const auto processors = static_cast<double>(device_.multiprocessor_count);
  const bool is_shifted = space_.is_shifted(tiling.width);
  const bool is_staged = tiling.strategy == Strategy::Staged;
  const bool is_unbroken = load.run >= last_extent_ || (is_staged && transposed_ == 0);
  const double run = is_unbroken ? 512 : std::min(512.0, load.run * element_size_);
  const double written_run =
      tiling.strategy == Strategy::Tiled ? tiling.group * tiling.width * element_size_ : run;
  const double bytes =
      (load.bytes - written_size_ + read_again) *
          (1 + (has_loose_runs_ ? fitted::loose_waste : fitted::read_waste) / run) +
      written_size_ * (1 + fitted::write_waste / written_run) +
      (is_shifted ? outputs_ * fitted::edge_waste * static_cast<double>(space_.row_count()) : 0);

  double losses = fitted::alone / resident + (tiling.width == 1 && !is_staged ? fitted::narrow : 0);
  if (!tiling.is_held())
    losses += fitted::loop + (is_shifted ? fitted::edge_turns / std::max(load.turns, 1.0) : 0);
  if (const double rounds = load.cubes / processors; rounds > 0.5)
    losses += fitted::imbalance * (std::ceil(rounds) / rounds - 1);
  const bool is_cached = load.bytes < static_cast<double>(device_.cache_size) / 4;
  return bytes * (1 + losses) /
         std::min(processors * fitted::bandwidth * (is_cached ? fitted::cached_speed : 1),
                  load.cubes * fitted::lone_bandwidth);
}

double CostModel::on_gpu(const Tiling& tiling, const Demand& demand, const Load& load) const {
  const auto processors = static_cast<double>(device_.multiprocessor_count);
  const bool is_split = tiling.strategy == Strategy::Split;
  const double units = std::max(tiling.units(), target_.plane_size), shared = shared_size(tiling);
  const auto [known, is_new] = accesses_.try_emplace({tiling.strategy, tiling.width});
  const Accesses& accesses = is_new ? known->second = accesses_of(tiling, demand) : known->second;
  const double instructions = instructions_on_gpu(tiling, demand, load, accesses);
  const double room = card::registers / (units * registers_on_gpu(tiling, demand, accesses));
  const double spills = std::pow(std::max(1.0, kept::crowding / room), 2);
  const double resident = std::floor(
      std::clamp(std::min({card::units / units, room, card::shared_size / (shared + 1024)}), 1.0,
                 card::cubes));

  // A later pass finds in the cache what the cubes that run with it have left there.
  const double between =
      read_size_ * (is_split ? 1 : std::min(1.0, processors * resident / load.cubes));
  const double missed =
      std::clamp(1 - fitted::cache_share * static_cast<double>(device_.cache_size) / (between + 1),
                 fitted::least_missed, 1.0);
  const double later_passes = demand.passes - 1;
  const double moving = moving_on_gpu(tiling, load, later_passes * missed * read_size_, resident);

  const double rounds = std::ceil(load.cubes / processors);
  const double issue =
      rounds * (units * instructions * spills / fitted::instructions + fitted::start);
  const double conflicts = tiling.strategy == Strategy::Staged
                               ? fitted::conflict * dense_size_ / element_size_ *
                                     (bank_turns(tiling, space_.row_length(),
                                                 static_cast<std::uint64_t>(element_size_)) -
                                      1)
                               : 0;
  const double requests = rounds * units / target_.plane_size * load.turns * tiling.count *
                          (accesses.requests + conflicts);
  const double life =
      (1 + later_passes * (missed + fitted::later_trip)) * load.turns * fitted::latency +
      instructions * fitted::step +
      (shared != 0 ? std::max(demand.stages, 1.0) * fitted::barrier : 0);
  const double waves = std::ceil(load.cubes / (processors * resident));
  const double merging =
      is_split ? std::ceil(static_cast<double>(tiling.parts) / tiling.group) * fitted::merging : 0;
  // The card runs half empty as the last cubes end, and so does a cube's place as each one does.
  const double tail = waves > 1 ? std::min(life, 3 * fitted::latency) *
                                      (fitted::tail + fitted::place * waves / resident)
                                : 0;
  // The more a unit takes at once, the later its first result is on its way.
  const double depth = tiling.count * tiling.width * element_size_ / 16 * (inputs_ + outputs_);
  return bottleneck({moving * (1 + depth * fitted::bursts), issue, waves * life,
                     requests * fitted::request}) +
         depth * fitted::ramp + tail + merging + load.launches * card::launch;
}

}  // namespace cubedock::formula
