#include "matmul/hopper/tiling.hpp"

#include <cubedock/sdk/parameters.hpp>

#include <algorithm>
#include <string>

namespace cubedock::gpu::hopper {
namespace {

constexpr unsigned max_split_k = 1024;

template <class To, class From>
std::optional<To> as(const std::optional<From>& value) {
  return value ? std::optional{static_cast<To>(*value)} : std::nullopt;
}

StagePart part_of(const Operand& operand, unsigned tile_side, bool is_shared) {
  // An operand that is thinner than the tile is loaded no further than it goes. What the tensor
  // cores find in place of the rest reaches only sums that are never stored.
  const auto side = narrow(std::min<std::uint64_t>(tile_side, operand.extent));
  if (operand.in_panels) {
    const auto panels = narrow(divide_up(side, panel_side));
    return {panels, panel_side, panels * panel_size, is_shared};
  }
  // The swizzle repeats after eight lines, and each half of a pair must start with it.
  const auto lines = narrow(round_up(side, is_shared ? 16 : 8));
  return {1, is_shared ? lines : side, lines * line_size, is_shared};
}

Store store_of(const sdk::MatmulProblem& problem, Reduction reduction) {
  if (reduction == Reduction::Scratch) return Store::Bulk;
  const std::uint64_t size = size_of(problem.output);
  const auto suits_bulk = [&](const sdk::Matrix& d, std::uint64_t rows, std::uint64_t columns) {
    return is_addressable(d, problem.output, rows, columns) && columns * size % chunk_size == 0;
  };
  if (suits_bulk(problem.d, problem.m, problem.n)) return Store::Bulk;
  if (size == 2 && suits_bulk(problem.d.transposed(), problem.n, problem.m)) {
    return Store::BulkTransposed;
  }
  return problem.d.column_stride == 1 ? Store::AlongRows : Store::AlongColumns;
}

}  // namespace

Parameters Tiling::to_parameters() const {
  return {{"tile_m", std::to_string(tile_m)},
          {"tile_n", std::to_string(tile_n)},
          {"stages", std::to_string(stages)},
          {"split_k", std::to_string(split_k)},
          {"reduction", std::string{detail::name_of(reduction, "none", "cluster", "scratch")}},
          {"multicast", std::string{detail::name_of(multicast, "none", "a", "b")}},
          {"transpose", transpose ? "true" : "false"}};
}

FixedTiling::FixedTiling(const Parameters& parameters)
    : tile_n(as<unsigned>(sdk::find_integer(parameters, "tile_n"))),
      stages(as<unsigned>(sdk::find_integer(parameters, "stages", 2, max_stages))),
      split_k(as<unsigned>(sdk::find_integer(parameters, "split_k", 1, max_split_k))),
      reduction(
          as<Reduction>(sdk::find_word(parameters, "reduction", {"none", "cluster", "scratch"}))),
      multicast(as<Multicast>(sdk::find_word(parameters, "multicast", {"none", "a", "b"}))),
      transpose(sdk::find_flag(parameters, "transpose")) {
  if (const auto index = sdk::find_word(parameters, "tile_m", {"64", "128"})) {
    tile_m = group_rows << *index;
  }
}

Tiling FixedTiling::whole() const {
  return {tile_m.value(),    tile_n.value(),    stages.value(),   split_k.value(),
          reduction.value(), multicast.value(), transpose.value()};
}

Product::Product(const sdk::MatmulProblem& given, bool transpose)
    : problem(transpose ? given.transposed() : given),
      family(family_of(problem)),
      operands(operands_of(problem)),
      block_depth(line_size / size_of(operands[0].tiled.dtype)),
      blocks(divide_up(problem.k, block_depth)),
      steps_per_block(is_split(problem) ? split_products : 1) {}

Geometry::Geometry(const Product& product, const Tiling& tiling)
    : parts{part_of(product.operands[0], tiling.tile_m, tiling.multicast == Multicast::A),
            part_of(product.operands[1], tiling.tile_n, tiling.multicast == Multicast::B)},
      stage_size(parts[0].room + parts[1].room),
      pair_rows(tiling.multicast == Multicast::B ? 2 : 1),
      pair_columns(tiling.multicast == Multicast::A ? 2 : 1),
      store(store_of(product.problem, tiling.reduction)) {
  const sdk::MatmulProblem& problem = product.problem;
  const unsigned consumers = tiling.tile_m / group_rows * group_size;
  const unsigned accumulator_columns =
      tiling.tile_n * (product.family == Family::Promoted ? promoted_sets : 1);
  units = consumers + producer_size(accumulator_columns);
  can_share = accumulator_columns <= 64 || (accumulator_columns <= 128 && consumers == group_size);
  rows = divide_up(problem.m, std::uint64_t{tiling.tile_m} * pair_rows);
  columns = divide_up(problem.n, std::uint64_t{tiling.tile_n} * pair_columns);
  jobs = problem.batch * rows * pair_rows * columns * pair_columns * tiling.split_k;

  const bool sums_in_cluster = tiling.reduction == Reduction::Cluster;
  cluster_size = sums_in_cluster ? tiling.split_k : pair_rows * pair_columns;
  const unsigned planes = consumers / plane_size;
  staging_size = planes * staging_size_per_plane;
  if (sums_in_cluster) {
    const auto bands = narrow(divide_up(planes, tiling.split_k));
    inbox_size = bands * (tiling.split_k - 1) * plane_rows * tiling.tile_n * sizeof(float);
  }
  // The tensor cores read a whole tile even of a thin operand, and must stay in shared memory.
  const auto b_read = narrow(round_up(tiling.tile_n, panel_side)) * line_size;
  const unsigned read = std::max(tiling.tile_m * line_size, parts[0].room + b_read);
  staging_size = std::max(staging_size, read - std::min(read, stage_size));

  slice_pitch = round_up(problem.n, chunk_size / sizeof(float));
  slices_offset = product.operands[0].copy_size + product.operands[1].copy_size;
  scratch_size = slices_offset;
  if (tiling.reduction == Reduction::Scratch) {
    scratch_size += problem.batch * tiling.split_k * problem.m * slice_pitch * sizeof(float);
  }
}

unsigned Geometry::stages_within(std::uint64_t size) const {
  const std::uint64_t room = size - std::min<std::uint64_t>(size, shared_memory_size(0));
  return narrow(std::min<std::uint64_t>(room / stage_size, max_stages));
}

}  // namespace cubedock::gpu::hopper
