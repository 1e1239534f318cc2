#include "formula/cost_model.hpp"

#include "formula/functions.hpp"
#include "formula/reducers.hpp"
#include "operation/workload.hpp"
#include "support/arithmetic.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

namespace cubedock::formula {

namespace core = detail::core;

CostModel::CostModel(const Formula& formula, const Space& space, const DeviceInfo& device,
                     const KernelTarget& target)
    : space_(space),
      device_(device),
      target_(target),
      element_size_(static_cast<double>(size_of(space.views[space.leader].value().dtype))),
      row_length_(static_cast<double>(space.row_length())) {
  if (space.whole.rank != 0) last_extent_ = static_cast<double>(space.whole.extents().back());
  for (std::size_t operand = 0; operand < space.views.size(); ++operand) {
    const std::optional<View>& view = space.views[operand];
    if (!view) continue;
    const bool is_output = operand < formula.results.size();
    const auto size = static_cast<double>(std::min(view->span(), view->dense_size()));
    (is_output ? written_size_ : read_size_) += size;
    (is_output ? outputs_ : inputs_) += space.varies(operand) ? 1 : 0;
    has_loose_runs_ |= !is_output && !space.has_aligned_runs(operand);
    if (staging_of(space, Strategy::Staged, operand) == Staging::Rows)
      dense_size_ += static_cast<double>(size_of(view->dtype));
    if (is_output || !space.is_transposed(operand)) continue;
    transposed_ += 1;
    transposed_size_ += static_cast<double>(size_of(view->dtype));
  }
  held_ = demand_of(formula, true);
  in_pieces_ = demand_of(formula, false);
}

CostModel::Demand CostModel::demand_of(const Formula& formula, bool is_held) const {
  Demand demand{.stages = static_cast<double>(std::ranges::max(formula.stages(is_held)))};
  demand.passes = is_held ? 1 : demand.stages + (outputs_ != 0 ? 1 : 0);
  const bool has_quick_maths = target_.has(kernel_quick_exp2);
  std::vector<bool> varies;
  for (const Node& node : formula.nodes) {
    bool own = node.kind == Node::Kind::Tensor && space_.varies(node.bits);
    for (const std::size_t operand : node.operands) own = own || varies[operand];
    varies.push_back(own && node.kind != Node::Kind::Reduce);
    if (node.kind == Node::Kind::Reduce) {
      const Accumulation accumulation{node, is_held, true, 1};
      demand.arithmetic += accumulation.costs(has_quick_maths).first;
      demand.merge += accumulation.costs(has_quick_maths).second;
      for (const DType dtype : accumulation.state_types()) {
        demand.state_size += static_cast<double>(size_of(dtype));
      }
    } else if (own && node.kind == Node::Kind::Map) {
      demand.arithmetic +=
          cost_of(static_cast<Elementwise>(node.code), node.operand_type, has_quick_maths);
    }
  }
  return demand;
}

double CostModel::shared_size(const Tiling& tiling) const {
  const bool is_across = space_.is_across();
  const std::uint32_t in_plane =
      std::clamp(target_.plane_size / (is_across ? tiling.rows : 1), 1U, tiling.group);
  const std::uint32_t states =
      in_plane == tiling.group ? 0 : tiling.units() / in_plane * (is_across ? tiling.width : 1);
  const Demand& demand = tiling.is_held() ? held_ : in_pieces_;
  double size = states * demand.state_size * (tiling.strategy == Strategy::Split ? 2 : 1);
  if (tiling.strategy == Strategy::Tiled) {
    size += tiling.rows * (tiling.group * tiling.count + 3) * tiling.width * transposed_size_;
  }
  if (tiling.strategy == Strategy::Staged) size += tiling.units() * tiling.count * dense_size_;
  return size;
}

bool CostModel::fits(const Tiling& tiling) const {
  // Half, for the padding between arrays and for another cube.
  const std::uint64_t limit = device_.max_shared_memory_size;
  return 2 * shared_size(tiling) <=
         static_cast<double>(limit != 0 ? std::min(limit, 96 * detail::kib) : 96 * detail::kib);
}

double CostModel::seconds(const Tiling& tiling, std::uint64_t row_slots,
                          std::uint64_t turns) const {
  using detail::divide_up;
  const Demand& demand = tiling.is_held() ? held_ : in_pieces_;
  const bool is_across = space_.is_across(), is_split = tiling.strategy == Strategy::Split;
  const double width = tiling.width, parts = static_cast<double>(tiling.parts);
  Load load{.cubes = static_cast<double>(divide_up(row_slots, std::uint64_t{tiling.rows})) * parts,
            .turns = static_cast<double>(divide_up(turns, tiling.parts)),
            .bytes = read_size_ + written_size_,
            .run = width * (is_across ? tiling.rows : tiling.group),
            .launches = is_split ? demand.stages + 1 : 1};

  const double merge = demand.merge * (is_across ? width : 1);
  const double accesses = inputs_ * demand.passes + outputs_;
  const double divisions = static_cast<double>(std::max<std::size_t>(space_.along.size(), 1) - 1);
  const double vector = width * (demand.arithmetic + accesses) + 3 * accesses + 25 * divisions;
  load.instructions = load.turns * (tiling.count * vector + (tiling.is_held() ? 0 : merge + 5)) +
                      merge * std::bit_width(tiling.group - 1) +
                      load.launches * (30 + 25 * static_cast<double>(space_.kept.size()));
  if (is_split) {
    const double merges = std::ceil(parts / tiling.group) + std::bit_width(tiling.group - 1);
    load.instructions += outputs_ != 0 ? merges * merge : 0;
    load.bytes +=
        2 * parts * static_cast<double>(row_slots) * (is_across ? width : 1) * demand.state_size;
  }
  if (tiling.strategy == Strategy::Tiled) {
    load.instructions += 3 * transposed_ * tiling.count * width;
    load.run = std::min<double>(load.run, tiling.rows);
  } else if (transposed_ != 0) {
    load.run = 1;
  }
  return detail::is_gpu(device_) ? on_gpu(tiling, demand, load) : on_cpu(tiling, demand, load);
}

double CostModel::on_cpu(const Tiling& tiling, const Demand& demand, const Load& load) const {
  const double cores = std::min(static_cast<double>(device_.multiprocessor_count), load.cubes);
  const double lanes = target_.plane_size, planes = std::ceil(tiling.units() / lanes);
  const double elements = tiling.count * tiling.width;
  const bool is_across = space_.is_across();

  // The lanes of a plane move as one only where each has the next element.
  const bool gathers = tiling.width > 1 || tiling.strategy == Strategy::Staged ||
                       (load.run < lanes && tiling.units() > load.run);
  const double spills = elements > core::registers ? 2 : 0;
  const double moves = load.turns * elements * (inputs_ * demand.passes + outputs_);
  const double switches =
      (is_across ? tiling.units() : tiling.group) > lanes ? demand.stages * load.turns : 0;
  const double own =
      load.instructions + moves * (gathers ? 4 * lanes : spills) + core::plane_switch * switches;
  const double issue =
      std::ceil(load.cubes / cores) * (core::cube + planes * own) / core::instructions;

  // It foresees a walk along the memory, and fetches the next cube's data if that is small.
  const double streams = std::max(1.0, elements / core::registers);
  const double jumps = is_across ? 512 / (load.run * element_size_) + streams - 1
                                 : 0.05 * std::log2(planes * streams * streams);
  const double memory = load.bytes * (1 + (tiling.strategy == Strategy::Tiled ? 0 : jumps)) /
                        (cores * core::bandwidth);
  return memory + issue + load.launches * core::launch;
}

}  // namespace cubedock::formula
