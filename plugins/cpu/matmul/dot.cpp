// The kernel `dot`. With few rows, packing B would cost more than multiplying by it, so its
// columns stream past the packed rows of A straight from memory, with vectors along K.
#include "cpu/matmul/blocked_kernel.hpp"
#include "cpu/workers.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

namespace cubedock::cpu {
namespace {

std::uint64_t packed_size(const Routines& routines, std::uint64_t rows) {
  return rows * DotProducts::row_stride * routines.sum_size;
}

std::uint64_t sums_stride(const Routines& routines, std::uint64_t columns) {
  return round_up(round_up(columns, routines.dot_width), routines.lanes);
}

/// Rows go in fours, then a pair, then one.
std::uint64_t row_groups(std::uint64_t rows) {
  return rows / DotProducts::max_rows + std::popcount(rows % DotProducts::max_rows);
}

void compute_matrix(const Block& block, std::uint64_t matrix) {
  const Routines& routines = block.routines;
  const std::uint64_t rows = block.region.rows, columns = block.region.columns;
  const View packed{block.workspace, routines.sum_size, DotProducts::row_stride};
  const View sums{block.workspace + packed_size(routines, rows), routines.sum_size,
                  sums_stride(routines, columns)};
  std::memset(sums.data, 0, rows * sums.row_stride * sums.element_size);

  DotProducts job{.shares = row_groups(rows)};
  for (std::uint64_t k = 0; k < block.depth; k += DotProducts::max_depth) {
    job.depth = std::min(DotProducts::max_depth, block.depth - k);
    routines.pack(block.a.from(0, k, matrix), rows, job.depth, packed);
    for (std::uint64_t column = 0; column < columns; column += routines.dot_width) {
      job.b = block.b.from(k, column, matrix);
      job.columns = std::min(routines.dot_width, columns - column);
      job.share = 0;
      for (std::uint64_t row = 0; row < rows; ++job.share) {
        const std::uint64_t group = std::bit_floor(std::min(DotProducts::max_rows, rows - row));
        job.a = packed.from(row, 0).data;
        job.sums = sums.from(row, column);
        routines.dot[std::countr_zero(group)](job);
        row += group;
      }
    }
  }
  Region region = block.region;
  region.batch += matrix;
  routines.finish(block.epilogue, region, sums);
}

void compute_dot_block(const Block& block) {
  for (std::uint64_t matrix = 0; matrix < block.matrices; ++matrix) compute_matrix(block, matrix);
}

class DotKernel final : public BlockedKernel {
 public:
  explicit DotKernel(const Processor& processor) : BlockedKernel(processor, compute_dot_block) {}

  [[nodiscard]] MatmulKernelInfo info() const override {
    return describe("dot", "dot products that read B in place, for few rows or few columns", {});
  }

 private:
  [[nodiscard]] std::vector<Schedule> schedules(const Setting& setting,
                                                const Parameters& /*fixed*/) const override {
    if (setting.problem.b.row_stride != 1 && setting.problem.k > 1) return {};
    return {Schedule{}};
  }

  [[nodiscard]] std::string requirement() const override {
    return "B must be contiguous along K, or A with transpose: true";
  }

  /// The packed rows take half of the core's cache.
  [[nodiscard]] BlockSizes block_sizes(const Setting& setting,
                                       const Schedule& /*schedule*/) const override {
    const std::uint64_t bytes =
        std::min(setting.processor.core_cache_size, Workers::workspace_size / 2) / 2;
    return {.row_step = DotProducts::max_rows,
            .column_step = setting.routines.dot_width,
            .max_rows = bytes / (DotProducts::max_depth * setting.routines.sum_size),
            .max_columns = 1024};
  }

  [[nodiscard]] std::uint64_t workspace_size(const Setting& setting,
                                             const Schedule& schedule) const override {
    const Routines& routines = setting.routines;
    return packed_size(routines, schedule.tile_m) +
           schedule.tile_m * sums_stride(routines, schedule.tile_n) * routines.sum_size;
  }

  [[nodiscard]] double cycles_per_step(const Setting& setting,
                                       const Schedule& schedule) const override {
    const Routines& routines = setting.routines;
    const auto rows = static_cast<double>(schedule.tile_m);
    const auto columns = static_cast<double>(round_up(schedule.tile_n, routines.dot_width));
    const auto depth = static_cast<double>(std::min(setting.problem.k, DotProducts::max_depth));
    // The rows come from the second-level cache, which holds the multipliers below their peak,
    // and every sum ends with a reduction across lanes.
    const double multiplying =
        rows * columns * (0.9 / static_cast<double>(routines.lanes) + 6 / depth);
    const double fetching = fetching_cycles(setting);
    // Nothing hides the wait for A, least of all where its rows lie across the cache lines.
    const double fetching_a = fetching * (setting.problem.a.column_stride > 1 ? 4 : 1.5);
    return std::max(multiplying, fetching * columns) +
           rows * (fetching_a + packing_cycles(setting.problem.a, routines));
  }
};

}  // namespace

std::shared_ptr<sdk::MatmulKernel> create_dot_kernel(const Processor& processor) {
  return std::make_shared<DotKernel>(processor);
}

}  // namespace cubedock::cpu
