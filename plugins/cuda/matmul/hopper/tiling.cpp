#include "matmul/hopper/tiling.hpp"

#include <cubedock/sdk/parameters.hpp>

#include <algorithm>
#include <string>

namespace cubedock::gpu::hopper {
namespace {

constexpr unsigned max_split_k = 1024;
/// What a cube prefetches of an operand is enough to cover the gap between two kernels. More would
/// only delay its first loads, unless it is all that the cube will read.
constexpr unsigned prefetched_size = 56 * 1024;
constexpr unsigned max_brief_size = 96 * 1024;
/// A larger inbox would cost the ring more than it costs to wait until the ring is free.
constexpr unsigned max_separate_inbox_size = 16 * 1024;

template <class To, class From>
std::optional<To> as(const std::optional<From>& value) {
  return value ? std::optional{static_cast<To>(*value)} : std::nullopt;
}

/// An operand that is thinner than the tile is loaded no further than it goes. What the tensor
/// cores find in place of the rest reaches only sums that are never stored.
StagePart part_of(const Operand& operand, unsigned tile_side) {
  return {operand, narrow(std::min<std::uint64_t>(tile_side, operand.extent))};
}

StagePart edge_of(const Operand& operand, unsigned tile_side) {
  return {operand, narrow((operand.extent - 1) % tile_side + 1)};
}

/// A pair is named by the operand that it shares.
std::string name_of(Multicast multicast) {
  if (multicast.team_size() == 1) return "none";
  if (multicast.team_size() == 2) return multicast.a == 2 ? "a" : "b";
  return "a" + std::to_string(multicast.a) + "b" + std::to_string(multicast.b);
}

std::optional<Multicast> find_multicast(const Parameters& parameters) {
  const auto entry = parameters.find("multicast");
  if (entry == parameters.end()) return std::nullopt;
  std::string names;
  for (unsigned a = 1; a <= max_cluster_size; ++a) {
    for (unsigned b = 1; a * b <= max_cluster_size; ++b) {
      if (name_of({a, b}) == entry->second) return Multicast{a, b};
      names += (names.empty() ? "" : ", ") + name_of({a, b});
    }
  }
  throw Error(ErrorCode::InvalidArgument,
              "multicast must be one of " + names + ", not '" + entry->second + "'");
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
          {"multicast", name_of(multicast)},
          {"transpose", transpose ? "true" : "false"}};
}

FixedTiling::FixedTiling(const Parameters& parameters)
    : tile_n(as<unsigned>(sdk::find_integer(parameters, "tile_n"))),
      stages(as<unsigned>(sdk::find_integer(parameters, "stages", 2, max_stages))),
      split_k(as<unsigned>(sdk::find_integer(parameters, "split_k", 1, max_split_k))),
      reduction(
          as<Reduction>(sdk::find_word(parameters, "reduction", {"none", "cluster", "scratch"}))),
      multicast(find_multicast(parameters)),
      transpose(sdk::find_flag(parameters, "transpose")) {
  if (const auto index = sdk::find_word(parameters, "tile_m", {"64", "128", "192", "256"})) {
    tile_m = group_rows * narrow(*index + 1);
  }
}

Tiling FixedTiling::whole() const {
  return {tile_m.value(),    tile_n.value(),    stages.value(),   split_k.value(),
          reduction.value(), multicast.value(), transpose.value()};
}

void check_extents(const sdk::MatmulProblem& problem) {
  if (std::max({problem.batch, problem.m, problem.n, problem.k}) > max_count / 4) {
    sdk::refuse("an extent exceeds 2^29");
  }
}

Product::Product(const sdk::MatmulProblem& given, bool transpose)
    : problem(transpose ? given.transposed() : given),
      family(family_of(problem)),
      operands(operands_of(problem)),
      block_depth(line_size / size_of(operands[0].tiled.dtype)),
      blocks(divide_up(problem.k, block_depth)),
      steps_per_block(is_split(problem) ? split_products : 1) {}

StagePart::StagePart(const Operand& operand, unsigned rows)
    : boxes(operand.in_panels ? narrow(divide_up(rows, panel_side)) : 1),
      box_lines(operand.in_panels ? panel_side : rows) {}

Geometry::Geometry(const Product& product, const Tiling& tiling)
    : parts{part_of(product.operands[0], tiling.tile_m),
            part_of(product.operands[1], tiling.tile_n)},
      edges{edge_of(product.operands[0], tiling.tile_m),
            edge_of(product.operands[1], tiling.tile_n)},
      stage_size(parts[0].room() + parts[1].room()),
      store(store_of(product.problem, tiling.reduction)) {
  const sdk::MatmulProblem& problem = product.problem;
  const unsigned consumers = consumer_groups(tiling.tile_m) * group_size;
  const unsigned accumulator_columns =
      tiling.tile_n * (product.family == Family::Promoted ? promoted_sets : 1);
  units = consumers + producer_size(tiling.tile_m, accumulator_columns);
  can_share = tiling.tile_m <= 2 * group_rows && accumulator_columns * tiling.tile_m <= 64 * 128;
  rows = divide_up(problem.m, std::uint64_t{tiling.tile_m} * tiling.multicast.b);
  columns = divide_up(problem.n, std::uint64_t{tiling.tile_n} * tiling.multicast.a);
  jobs = problem.batch * rows * columns * tiling.multicast.team_size() * tiling.split_k;

  const unsigned step_size = std::max(parts[0].loaded_size(), parts[1].loaded_size());
  const std::uint64_t steps = divide_up(product.blocks, tiling.split_k);
  is_brief = steps * step_size <= max_brief_size;
  prefetched_steps = is_brief ? narrow(steps) : divide_up(prefetched_size, step_size);
  if (product.operands[0].is_repacked() && product.operands[1].is_repacked()) prefetched_steps = 0;

  const bool sums_in_cluster = tiling.reduction == Reduction::Cluster;
  cluster_size = tiling.multicast.team_size() * (sums_in_cluster ? tiling.split_k : 1);
  planes = consumers / plane_size;
  if (sums_in_cluster) {
    const auto bands = narrow(divide_up(planes, tiling.split_k));
    inbox_size = bands * (tiling.split_k - 1) * plane_rows * tiling.tile_n * sizeof(float);
    inbox_is_in_ring = inbox_size > max_separate_inbox_size;
  }
  // The tensor cores read a whole tile even of a thin operand, and must stay in shared memory.
  const auto b_read = narrow(round_up(tiling.tile_n, panel_side)) * line_size;
  const unsigned read = std::max(tiling.tile_m * line_size, parts[0].room() + b_read);
  overread = read - std::min(read, stage_size);

  slice_pitch = round_up(problem.n, chunk_size / sizeof(float));
  slices_offset = product.operands[0].copy_size + product.operands[1].copy_size;
  scratch_size = slices_offset;
  if (tiling.reduction != Reduction::Scratch) return;
  scratch_size += product.family == Family::Double
                      ? jobs * tiling.tile_m * tiling.tile_n * sizeof(double)
                      : problem.batch * tiling.split_k * problem.m * slice_pitch * sizeof(float);
}

unsigned Geometry::ring_end(unsigned stages) const {
  return barriers_size + std::max(stages * stage_size, inbox_is_in_ring ? inbox_size : 0);
}

unsigned Geometry::staging_size(unsigned pieces) const {
  return std::max(planes * pieces * piece_size, overread);
}

unsigned Geometry::shared_memory_size(unsigned stages, unsigned pieces) const {
  return ring_end(stages) + staging_size(pieces) + (inbox_is_in_ring ? 0 : inbox_size);
}

unsigned Geometry::stages_within(std::uint64_t size, unsigned pieces) const {
  const unsigned least = shared_memory_size(0, pieces);
  if (least > size) return 0;
  const std::uint64_t room = size - least + (inbox_is_in_ring ? inbox_size : 0);
  return narrow(std::min<std::uint64_t>(room / stage_size, max_stages));
}

unsigned Geometry::staged_pieces(const DeviceFigures& figures, unsigned stages) const {
  const std::uint64_t limit = leaves_room(figures, stages) ? half_of_shared_memory(figures)
                                                           : figures.info.max_shared_memory_size;
  return shared_memory_size(stages, 2) <= limit ? 2 : 1;
}

bool Geometry::leaves_room(const DeviceFigures& figures, unsigned stages) const {
  return can_share && shared_memory_size(stages, 1) <= half_of_shared_memory(figures);
}

}  // namespace cubedock::gpu::hopper
