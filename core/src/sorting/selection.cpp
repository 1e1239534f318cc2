// The first k of a long row. Cut it into blocks, and rank those by their best elements: then the
// row's first k lie in the first k blocks, whatever the values are. So one quick pass over the row
// leaves two short jobs.
#include "lang/trace/indexing.hpp"
#include "sorting/keys.hpp"
#include "sorting/methods.hpp"

namespace cubedock::sorting {
namespace {

/// So many neighbouring units share a block, and read vectors of `width`.
void find_best_keys(const lang::Tensor<>& bests, const lang::Tensor<>& x,
                    const lang::Tensor<>& rows, std::int64_t order, int block_size, int sharers,
                    int width) {
  const Keys keys{order};
  const lang::Index slot = lang::absolute_pos() / sharers, member = lang::unit_pos() % sharers;
  const lang::Index block = slot % bests.shape(-1);
  const Row row{slot / bests.shape(-1), rows};

  lang::Value<> best = lang::cast(keys.greatest(), keys.dtype());
  for (int first = 0; first < block_size; first += sharers * width) {
    const lang::Index position = lang::as_offset(block * block_size + first + member * width);
    const lang::Value<> found = keys.of(row.at(x, position, width));
    for (int i = 0; i < width; ++i) {
      best = select(position + i < x.shape(-1), minimum(best, found.element(i)), best);
    }
  }
  for (int bit = 1; bit < sharers; bit *= 2) best = minimum(best, from_partner(best, bit));
  when(member == 0, [&] { row.at(bests, block) = best; });
}

/// Adds the step that finds each block's best key, and gives the job that ranks the blocks.
Job ranking_of_blocks(const Job& job, std::uint64_t block_size, detail::StepList& steps) {
  const std::uint64_t count = detail::divide_up(job.length, block_size);
  const std::uint64_t rows = job.rows.element_count(), size = size_of(job.order.dtype);
  const DType key_type = Keys{job.order.packed()}.dtype();
  Job ranking{job.rows, count, job.kept, {key_type, job.order.bits}};
  ranking.x = steps.scratch(key_type, job.shape(count));
  ranking.positions = steps.scratch(ranking.position_type(), job.shape(job.kept));

  const std::uint64_t width = steps.is_processor() ? 1 : std::min(16 / size, block_size);
  const std::uint64_t sharers = std::clamp<std::uint64_t>(
      block_size / width / (steps.is_processor() ? 1 : 2), 1, steps.plane_size());
  steps.add_for_each(detail::built_in<find_best_keys>("sort_bests"), rows * count * sharers,
                     {ranking.x, job.x, detail::ShapeArgument{job.rows}, job.order.packed(),
                      block_size, sharers, width},
                     {.instructions = 50 + 15 * block_size / sharers,
                      .bytes = rows * (job.length * size + count * size_of(key_type)),
                      .spaced = sharers < steps.plane_size() ? 6U : 0U});
  return ranking;
}

/// Nothing where the blocks are too large for a cube, or would leave too little out.
std::optional<detail::StepList> select_in_blocks(const Job& job, std::uint64_t block_size,
                                                 detail::StepList steps) {
  if (2 * job.kept * block_size > job.length) return std::nullopt;
  const Job ranking = ranking_of_blocks(job, block_size, steps);
  const Blocks blocks{ranking.positions, block_size};
  if (by_network_among(job, blocks, steps).empty()) return std::nullopt;

  // To try every size of block at every depth would take exponential time.
  std::vector<Method> methods = by_network(ranking, steps);
  if (auto deeper = select_in_blocks(ranking, block_size, steps)) {
    methods.push_back({"", {}, std::move(*deeper)});
  }
  if (methods.empty()) methods = by_radix(ranking, steps);
  return quickest_of(by_network_among(job, blocks, quickest_of(methods)));
}

}  // namespace

std::vector<Method> by_selection(const Job& job, const detail::StepList& before) {
  std::vector<Method> methods;
  for (std::uint64_t block_size = 4; block_size <= 256; block_size *= 2) {
    if (auto steps = select_in_blocks(job, block_size, before)) {
      methods.push_back({"select", {{"block", std::to_string(block_size)}}, std::move(*steps)});
    }
  }
  return methods;
}

}  // namespace cubedock::sorting
