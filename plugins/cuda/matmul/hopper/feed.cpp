#include "matmul/hopper/feed.hpp"

#include "kernels/hopper/cache_policy.hpp"
#include "matmul/hopper/tensor_maps.hpp"

#include <algorithm>
#include <cmath>

namespace cubedock::gpu::hopper {
namespace {

/// The terms of A and of B in the steps of a split block, first step in the lowest nibble. The
/// smallest products come first, because tensor cores cut what they add to a larger sum.
constexpr std::array<std::uint32_t, 2> split_orders{0x001012, 0x010210};

Schedule schedule_of(const Product& product, const Tiling& tiling, const Geometry& geometry,
                     std::uint64_t cubes) {
  // The tiles of one wave read least where they cover a square.
  const double side = std::sqrt(static_cast<double>(cubes * tiling.tile_m * tiling.tile_n));
  const double wanted = side / (tiling.tile_m * tiling.multicast.b);
  const auto bands = std::max<std::uint64_t>(std::llround(geometry.rows / wanted), 1);
  const std::uint64_t band_rows = divide_up(geometry.rows, bands);
  return {.jobs = narrow(geometry.jobs),
          .tile_m = tiling.tile_m,
          .team = {.size = Divisor::of(tiling.multicast.team_size()),
                   .columns = Divisor::of(tiling.multicast.a),
                   .rows = tiling.multicast.b},
          .columns = narrow(geometry.columns),
          .full_bands = narrow(geometry.rows / band_rows),
          .slices = Divisor::of(tiling.split_k),
          .teams_per_matrix = Divisor::of(geometry.rows * geometry.columns),
          .teams_per_band = Divisor::of(band_rows * geometry.columns),
          .band_rows = Divisor::of(band_rows),
          .last_band_rows = Divisor::of(std::max<std::uint64_t>(geometry.rows % band_rows, 1)),
          .blocks_per_slice = narrow(product.blocks / tiling.split_k),
          .longer_slices = narrow(product.blocks % tiling.split_k),
          .steps_per_block = product.steps_per_block};
}

/// The ranks of `count` cubes that lie `stride` apart.
std::uint32_t mask_of(unsigned count, unsigned stride) {
  std::uint32_t mask = 0;
  for (unsigned i = 0; i < count; ++i) mask |= 1U << i * stride;
  return mask;
}

Source source_of(int index, const Machine& machine, const Product& product, const Tiling& tiling,
                 const Geometry& geometry) {
  const Operand& operand = product.operands[index];
  const StagePart& part = geometry.parts[index];
  const StagePart& edge = geometry.edges[index];
  const bool is_a = index == 0;
  const unsigned side = is_a ? tiling.tile_m : tiling.tile_n;
  const unsigned sharers = is_a ? tiling.multicast.a : tiling.multicast.b;
  const bool split = is_split(product.problem);
  const std::uint32_t step = narrow(product.block_depth) * (split ? split_terms : 1);
  // A large operand that is read once should not push the other out of the cache.
  const bool is_streamed = (is_a ? geometry.columns : geometry.rows) == 1 &&
                           operand.tiled.extents[2] == product.problem.batch &&
                           operand.tiled.size() > machine.figures.info.cache_size / 4;
  return {.cache_policy = is_streamed ? evict_first : evict_normally,
          .offset = is_a ? 0 : geometry.parts[0].room(),
          .whole = {part.boxes, part.loaded_size()},
          .edge = {edge.boxes, edge.loaded_size()},
          .edge_origin = narrow((operand.extent - 1) / side * side),
          .has_edge_map = edge.box_lines != part.box_lines,
          .sharers = sharers,
          .sharers_mask = mask_of(sharers, is_a ? 1 : tiling.multicast.a),
          .step_x = operand.in_panels ? 0 : step,
          .step_y = operand.in_panels ? step : 0,
          .terms = split ? split_orders[index] : 0,
          .batched = operand.tiled.extents[2] > 1};
}

}  // namespace

Feed::Feed(Device& device, const Machine& machine, const Product& product, const Tiling& tiling,
           const Geometry& geometry)
    : device_(device),
      shape_{geometry.jobs, geometry.units,
             geometry.shared_memory_size(tiling.stages,
                                         geometry.staged_pieces(machine.figures, tiling.stages)),
             geometry.cluster_size},
      second_copy_offset_(product.operands[0].copy_size) {
  // A cluster that adds slices has a single use of its inbox. All other cubes stay for more jobs.
  if (tiling.reduction != Reduction::Cluster) {
    shape_.cubes =
        std::min<std::uint64_t>(shape_.cubes, machine.usable_multiprocessors[shape_.cluster_size]);
  }
  arguments_.schedule = schedule_of(product, tiling, geometry, shape_.cubes);
  for (int i = 0; i < 2; ++i) {
    const auto map_of = [&](const StagePart& part) {
      return operand_map(device.context(), product.operands[i], part, product.problem.precision);
    };
    arguments_.sources[i] = source_of(i, machine, product, tiling, geometry);
    arguments_.maps[i] = map_of(geometry.parts[i]);
    if (arguments_.sources[i].has_edge_map) arguments_.edge_maps[i] = map_of(geometry.edges[i]);
  }
  arguments_.stages = tiling.stages;
  arguments_.stage_size = geometry.stage_size;
  arguments_.prefetched_steps = geometry.prefetched_steps;
  arguments_.starts_next_at_once = geometry.is_brief;

  const auto& [a, b] = product.operands;
  if (!a.is_repacked() && !b.is_repacked()) return;
  repack_ = {find_repack(device, product.problem),
             {.cubes = a.repacking.cubes + b.repacking.cubes, .units = helper_cube_size},
             {{a.repacking, b.repacking}}};
}

void Feed::run(sdk::Stream& stream, const sdk::MatmulArguments& given, FeedArguments& copy,
               const LaunchSequence::Step& kernel, const LaunchSequence::Step& last) const {
  const Context::Scope scope{device_.context()};
  const auto& set_address = device_.context().driver.replace_tensor_map_address;
  RepackArguments repack = repack_.arguments;
  for (int i = 0; i < 2; ++i) {
    std::byte* data = pointer_to(i == 0 ? given.a : given.b);
    if (Repacking& operand = repack.operands[i]; operand.cubes != 0) {
      operand.source.data = data;
      data = operand.destination = pointer_to(given.scratch) + i * second_copy_offset_;
    }
    set_address(&copy.maps[i], data);
    if (copy.sources[i].has_edge_map) set_address(&copy.edge_maps[i], data);
  }

  std::array<LaunchSequence::Step, 3> steps{
      {{repack_.function, repack_.shape, &repack}, kernel, last}};
  const auto unneeded = std::ranges::remove(steps, nullptr, &LaunchSequence::Step::function);
  launches_.run(static_cast<Stream&>(stream), {steps.begin(), unneeded.begin()});
}

}  // namespace cubedock::gpu::hopper
