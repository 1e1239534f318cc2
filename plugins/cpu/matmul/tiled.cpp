// The kernel `tiled`: its parameters and its cost. tiled_block.cpp has its loops.
#include "cpu/matmul/blocked_kernel.hpp"
#include "cpu/matmul/tiled_block.hpp"
#include "cpu/workers.hpp"

#include <cubedock/sdk/parameters.hpp>

#include <algorithm>

namespace cubedock::cpu {
namespace {

/// Wider blocks gain little, and the two threads of a core share even a large cache.
constexpr std::uint64_t max_panel_bytes = 512 << 10;
constexpr double cycles_per_run = 40;

bool reads_b_in_place(const Setting& setting, std::uint64_t rows) {
  return rows <= max_rows_with_b_in_place && setting.problem.b.column_stride == 1 &&
         size_of(setting.problem.input) == setting.routines.sum_size;
}

/// Deep stages revisit the sums less often. But few rows have few sums, and wait for a large B,
/// whose contiguous rows arrive fastest in stages that are shallow and wide. Read in place, a
/// stage must also fit in the ways of one cache set, which all its rows may share.
std::uint64_t default_tile_k(const Setting& setting) {
  const sdk::MatmulProblem& problem = setting.problem;
  std::uint64_t limit =
      std::clamp<std::uint64_t>(setting.processor.core_cache_size / 512 / setting.routines.sum_size,
                                128, Partition::max_depth);
  if (problem.b.column_stride == 1 && problem.n > 128) {
    const std::uint64_t in_place = problem.m <= Partition::max_rows ? 8 : 16;
    limit = reads_b_in_place(setting, problem.m) ? in_place
                                                 : std::min(limit, round_up(2 * problem.m, 32));
  }
  return round_up(divide_up(problem.k, divide_up(problem.k, limit)), 8);
}

class TiledKernel final : public BlockedKernel {
 public:
  explicit TiledKernel(const Processor& processor)
      : BlockedKernel(processor, compute_tiled_block) {}

  [[nodiscard]] MatmulKernelInfo info() const override {
    return describe("tiled", "packed, cache-blocked outer products, for any problem",
                    {{"tile_k", "depth of B that is packed at a time, 1 to 512"},
                     {"partition_buffering", "single or double: rows of B held in registers"}});
  }

 private:
  [[nodiscard]] std::vector<Schedule> schedules(const Setting& setting,
                                                const Parameters& fixed) const override {
    const std::uint64_t tile_k = sdk::find_integer(fixed, "tile_k", 1, Partition::max_depth)
                                     .value_or(default_tile_k(setting));
    return {{.tile_k = tile_k, .buffering = PartitionBuffering::Single},
            {.tile_k = tile_k, .buffering = PartitionBuffering::Double}};
  }

  /// The panels take half of the core's cache, and the sums half of the workspace. With few rows
  /// the panels soon run out, so they leave room for the next stage to be prefetched.
  [[nodiscard]] BlockSizes block_sizes(const Setting& setting,
                                       const Schedule& schedule) const override {
    const Routines& routines = setting.routines;
    const std::uint64_t panel_bytes = std::min(
        max_panel_bytes, setting.processor.core_cache_size / (setting.problem.m <= 128 ? 4 : 2));
    const std::uint64_t columns =
        std::min<std::uint64_t>(panel_bytes / routines.sum_size / schedule.tile_k, 2048);
    const std::uint64_t sums = Workers::workspace_size / 2 / routines.sum_size;
    return {.row_step = Partition::max_rows,
            .column_step = routines.panel_width,
            .max_rows = sums / (std::min(columns, setting.problem.n) + routines.panel_width),
            .max_columns = columns};
  }

  [[nodiscard]] std::uint64_t workspace_size(const Setting& setting,
                                             const Schedule& schedule) const override {
    return TiledWorkspace{setting.routines, schedule.tile_m, schedule.tile_n, schedule.tile_k}.size;
  }

  [[nodiscard]] double cycles_per_step(const Setting& setting,
                                       const Schedule& schedule) const override {
    const Routines& routines = setting.routines;
    const auto rows = static_cast<double>(round_up(schedule.tile_m, 2));
    const auto columns = static_cast<double>(schedule.tile_n);
    const auto vectors = static_cast<double>(divide_up(schedule.tile_n, routines.lanes));
    const auto strips =
        static_cast<double>(divide_up(schedule.tile_m, strip_rows(schedule.buffering)));
    const auto panels = static_cast<double>(divide_up(schedule.tile_n, routines.panel_width));

    // Two multiplications start in a cycle, and each takes four. Loads get in their way a little,
    // and more so in the short strips of double buffering.
    const double multiplying = std::max(rows * vectors / 2, 4 * strips * panels) *
                               (schedule.buffering == PartitionBuffering::Single ? 1.05 : 1.15);
    const bool in_place = reads_b_in_place(setting, schedule.tile_m);
    const double packing = rows * packing_cycles(setting.problem.a, routines) +
                           (in_place ? 0 : columns * packing_cycles(setting.problem.b, routines));
    // Prefetching hides most of A and some of B. Where memory is the limit, the short runs of a
    // stage come at half the speed of the long ones that B is read in when it stays in place.
    const double fetching = fetching_cycles(setting);
    // A block that takes part of a contiguous line at each step waits for that run to start.
    const sdk::MatmulProblem& problem = setting.problem;
    const int runs = (problem.a.row_stride == 1 && schedule.tile_m < problem.m ? 1 : 0) +
                     (problem.b.column_stride == 1 && schedule.tile_n < problem.n ? 1 : 0);
    return runs * cycles_per_run +
           std::max(multiplying + packing + fetching * (rows / 4 + columns / 2),
                    fetching * (2 * rows + (in_place ? 1 : 2) * columns));
  }
};

}  // namespace

std::shared_ptr<sdk::MatmulKernel> create_tiled_kernel(const Processor& processor) {
  return std::make_shared<TiledKernel>(processor);
}

}  // namespace cubedock::cpu
