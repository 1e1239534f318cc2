#include "attention/layout.hpp"

#include <algorithm>
#include <cmath>

namespace cubedock::gpu::attention {
namespace {

constexpr std::uint64_t most_items = (1U << 31) - 1;

/// The divisor of the group that leaves the fewest tiles. Among equals, fewer queries see more
/// nearly the same keys.
unsigned heads_in_tile(const Arguments& call, unsigned rows) {
  const unsigned group = call.group.value;
  const auto tiles = [&](unsigned heads) {
    return group / heads * divide_up(call.queries, rows / heads);
  };
  unsigned best = 1;
  for (unsigned heads = 2; heads <= std::min(group, rows); ++heads) {
    if (group % heads == 0 && tiles(heads) <= tiles(best)) best = heads;
  }
  return best;
}

}  // namespace

Layout::Layout(const Problem& problem, const Tiling& own_tiling, Conversions converts,
               const DeviceFigures& figures)
    : tiling(own_tiling), call(problem.call) {
  schedule(problem, figures);
  call.stages = tiling.stages;
  call.reads_cache_once = tiles() == problem.batch * problem.kv_heads;
  static_cast<Arguments&>(preparation) = call;
  if (converts.queries) convert(problem, 0);
  if (converts.cache) {
    convert(problem, 1);
    convert(problem, 2);
    call.pages = static_cast<unsigned>(problem.batch);
  }
  // With few queries, a cube looks at the mask as it goes, which saves a launch.
  if (problem.has(CUBEDOCK_ATTENTION_MASK) && call.queries > 4) plan_survey(problem);
  if (prepared_cubes > most_items) sdk::refuse("the mask is too large");

  call.stored_parts = tiling.parts / tiling.cluster;
  if (call.stored_parts > 1) {
    parts = reserve(call.parts, {problem.batch, 1ULL * call.heads, 1ULL * call.queries},
                    sizeof(float) * call.stored_parts * part_pitch(call.value_size));
  }
  // Until the kernel before has ended, only the host's numbers can be trusted.
  if (!prepares() && !problem.is_paged() && !problem.has(CUBEDOCK_ATTENTION_LENGTHS)) {
    // A cube's first load waits behind all that it has asked for, so a short job asks for little.
    const std::uint64_t steps = divide_up(call.capacity, std::uint64_t{tiling.keys} * tiling.parts);
    const auto most = static_cast<std::uint64_t>(0x20000 / (tiling.keys * problem.key_size()));
    const std::uint64_t wanted = call.reads_cache_once ? std::min(steps / 4, most) : 1;
    call.prefetched_steps = static_cast<int>(std::max<std::uint64_t>(wanted, 1));
  }
}

void Layout::schedule(const Problem& problem, const DeviceFigures& figures) {
  const unsigned heads = heads_in_tile(call, tiling.rows);
  const unsigned queries = std::min<unsigned>(tiling.rows / heads, call.queries);
  const std::uint64_t query_tiles = divide_up(call.queries, queries);
  const std::uint64_t strips = problem.batch * (call.heads / heads);
  const std::uint64_t steps = divide_up(call.capacity, tiling.keys);
  if (std::max(strips * query_tiles, steps + 1) * tiling.parts > most_items / 2) {
    sdk::refuse("there are too many parts");
  }
  const double room = static_cast<double>(figures.info.cache_size) / 3;
  const auto sections =
      static_cast<std::uint64_t>(std::ceil(problem.cache_size() / std::max(room, 1.0)));
  const std::uint64_t section_strips = divide_up(strips, sections);
  const std::uint64_t last_section = (strips - 1) / section_strips;
  call.schedule = {.tile_heads = SmallDivisor::of(heads),
                   .tile_queries = static_cast<int>(queries),
                   .head_tiles = SmallDivisor::of(call.heads / heads),
                   .query_tiles = static_cast<unsigned>(query_tiles),
                   .parts = SmallDivisor::of(tiling.parts),
                   .section_tiles = SmallDivisor::of(section_strips * query_tiles),
                   .section_strips = SmallDivisor::of(section_strips),
                   .last_section_strips = SmallDivisor::of(strips - last_section * section_strips),
                   .last_section = static_cast<unsigned>(last_section),
                   .jobs = static_cast<unsigned>(strips * query_tiles * tiling.parts)};
}

void Layout::convert(const Problem& problem, std::size_t operand) {
  const std::uint64_t heads = operand == 0 ? call.heads : problem.kv_heads;
  const std::uint64_t length = operand == 0 ? call.queries : call.capacity;
  const std::uint64_t size = operand == 2 ? call.value_size : call.head_size;
  const std::uint64_t count = problem.batch * heads * length * (size / chunk_length);
  if (count > most_items) sdk::refuse("the cache is too large to convert");
  Lines& lines = call.*operand_lines[CUBEDOCK_ATTENTION_Q + operand];
  lines.dtype = problem.dtype;
  converted[operand] = reserve(lines, {problem.batch, heads, length}, size * size_of(lines.dtype));
  Conversion& conversion = preparation.conversions[operand];
  conversion = {lines,
                SmallDivisor::of(size / chunk_length),
                SmallDivisor::of(length),
                SmallDivisor::of(heads),
                static_cast<unsigned>(count),
                static_cast<unsigned>(divide_up(count, helper_units * converted_chunks))};
  prepared_cubes += conversion.cubes;
}

void Layout::plan_survey(const Problem& problem) {
  const Lines& mask = call.mask;
  const std::array<std::uint64_t, 3> extents{
      mask.batch_stride != 0 ? problem.batch : 1,
      mask.head_stride != 0 ? call.schedule.head_tiles.value : 1,
      mask.stride != 0 ? call.schedule.query_tiles : 1};
  const std::uint64_t steps = divide_up(call.capacity, tiling.keys);
  survey = reserve(call.survey, extents, steps);
  preparation.survey = call.survey;
  preparation.step_keys = static_cast<int>(tiling.keys);
  preparation.surveyed_steps = SmallDivisor::of(steps);
  preparation.surveyed_query_tiles = SmallDivisor::of(extents[2]);
  preparation.surveyed_head_tiles = SmallDivisor::of(extents[1]);
  prepared_cubes += extents[0] * extents[1] * extents[2] * steps;
}

std::uint64_t Layout::reserve(Lines& lines, std::array<std::uint64_t, 3> extents,
                              std::uint64_t size) {
  const auto take = [&](std::uint64_t extent) {
    const std::uint64_t stride = extent > 1 ? size : 0;
    size *= extent;
    return stride;
  };
  lines.stride = take(extents[2]);
  lines.head_stride = take(extents[1]);
  lines.batch_stride = take(extents[0]);
  constexpr std::uint64_t alignment = 256;
  return std::exchange(scratch_size, scratch_size + divide_up(size, alignment) * alignment);
}

}  // namespace cubedock::gpu::attention
