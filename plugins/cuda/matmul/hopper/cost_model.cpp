#include "matmul/hopper/cost_model.hpp"

#include <algorithm>
#include <cmath>

namespace cubedock::gpu::hopper {
namespace {

// The constants describe the kernel, in cycles, bytes and shares of the device's own figures. They
// were fitted to timings on an H200, of random shapes as well as those of the benchmark.

constexpr double sustained_clock = 0.815;      // Of the highest.
constexpr double sustained_bandwidth = 0.924;  // Of the bus's peak.

constexpr unsigned sector_size = 32;  // The least that the cache moves.

/// Times that overlap: the longest, and somewhat more where another comes close.
template <class... Times>
double overlap(Times... times) {
  return std::sqrt(std::sqrt((... + (times * times * times * times))));
}

double real(std::uint64_t count) { return static_cast<double>(count); }

/// Works in cycles of one multiprocessor.
class Estimate {
 public:
  Estimate(const Machine& machine, const Product& product, const Tiling& tiling,
           const Geometry& geometry)
      : machine_(machine),
        product_(product),
        problem_(product.problem),
        tiling_(tiling),
        geometry_(geometry),
        multiprocessors_(real(machine.figures.info.multiprocessor_count)),
        bytes_per_cycle_(sustained_bandwidth * machine.figures.memory_bandwidth /
                         (sustained_clock * machine.figures.clock_rate)),
        warpgroups_(real(tiling.tile_m / group_rows)),
        waves_(
            real(divide_up(geometry.jobs, machine.usable_multiprocessors[geometry.cluster_size]))),
        steps_(real(divide_up(product.blocks, tiling.split_k) * product.steps_per_block)),
        fetched_(fetched_size(0) + fetched_size(1)) {}

  [[nodiscard]] double cycles() const {
    return repacking() + start() + std::max(overlap(own_work(), cache(), memory()), energy()) +
           store() + reduction();
  }

 private:
  [[nodiscard]] bool is_paired() const { return tiling_.multicast != Multicast::None; }
  [[nodiscard]] double all_steps() const { return real(geometry_.jobs) * steps_; }
  [[nodiscard]] double rows() const { return std::min<double>(tiling_.tile_m, real(problem_.m)); }

  /// What an operand's part of a stage costs the cache, in bytes.
  [[nodiscard]] double fetched_size(int index) const {
    const Operand& operand = product_.operands[index];
    const StagePart& part = geometry_.parts[index];
    const unsigned side = index == 0 ? tiling_.tile_m : tiling_.tile_n;
    const bool straddles_lines =
        operand.tiled.strides[0] % line_size != 0 ||
        (operand.in_panels && side % panel_side != 0 && operand.extent > side);
    // Sharing gains most on the operand that fewer cubes read, since more of it misses the cache.
    const std::uint64_t across = geometry_.columns * geometry_.pair_columns;
    const std::uint64_t down = geometry_.rows * geometry_.pair_rows;
    const bool is_colder = index == 0 ? across <= down : down <= across;
    const double sharing = is_colder ? 0.612 : 0.88;
    const bool straddles_sectors = operand.tiled.strides[0] % sector_size != 0;
    const double waste = straddles_sectors ? 1.6 : straddles_lines ? 0.49 : 0;
    return part.loaded_size() * (part.is_shared ? sharing + 0.21 * waste : 1 + waste);
  }

  [[nodiscard]] double tensor_cycles() const { return 2 * warpgroups_ * tiling_.tile_n; }

  /// One step of a cube that has the cache and memory to itself.
  [[nodiscard]] double step() const {
    const double shared_reads = 0.97 * warpgroups_ * (group_rows + tiling_.tile_n);
    const double issue = 134 + 18.4 * std::max(geometry_.parts[0].boxes, geometry_.parts[1].boxes);
    const double loaded = geometry_.parts[0].loaded_size() + geometry_.parts[1].loaded_size();
    const double arrival = overlap(fetched_ / 106, loaded / 158);
    const double round_trip = is_paired() ? 1590 : 1220;
    const double refill = steps_ * waves_ > tiling_.stages ? round_trip / (tiling_.stages - 1) : 0;
    return overlap(tensor_cycles(), shared_reads, issue, arrival, refill);
  }

  /// From the end of the kernel before to the first full stage, and the end of this one.
  [[nodiscard]] double start() const {
    const unsigned size = geometry_.shared_memory_size(tiling_.stages);
    const bool moves_in_early =
        geometry_.can_share && 2 * size < machine_.figures.info.max_shared_memory_size;
    const double alone = moves_in_early ? 1670 : 1820;
    const double paired = moves_in_early ? 1980 : 2000;
    return (is_paired() ? paired : alone) + 0.016 * fetched_;
  }

  /// One tile's way out. All but the last overlap the next tile's steps.
  [[nodiscard]] double store() const {
    const double element_size =
        tiling_.reduction == Reduction::Scratch ? sizeof(float) : real(size_of(problem_.output));
    const double columns = std::min<double>(tiling_.tile_n, real(problem_.n));
    const bool has_tail = std::fmod(tiling_.tile_n * element_size, line_size) != 0;
    const double pieces = 50 * std::ceil(columns * element_size / line_size);
    const double bytes = 0.039 * rows() * columns * element_size * (has_tail ? 1.11 : 1);
    const bool splits_words = problem_.d.row_stride * size_of(problem_.output) % 4 != 0;
    const double by_units = splits_words ? 545 : 385;
    switch (geometry_.store) {
      case Store::Bulk: return pieces + bytes;
      case Store::BulkTransposed: return pieces + 1.57 * bytes;
      case Store::AlongRows: return pieces + bytes + by_units * std::ceil(columns / plane_size);
      case Store::AlongColumns: break;
    }
    return pieces + bytes + 36 * columns;
  }

  [[nodiscard]] double own_work() const {
    const double job = steps_ * step();
    return job + (waves_ - 1) * (927 + overlap(job, store()));
  }

  [[nodiscard]] double cache() const { return all_steps() * fetched_ / multiprocessors_ / 61; }

  [[nodiscard]] double output_size() const {
    return real(problem_.batch * problem_.m * problem_.n) * real(size_of(problem_.output));
  }

  [[nodiscard]] double memory() const {
    const double read = real(product_.operands[0].tiled.size() + product_.operands[1].tiled.size());
    const double written = 0.898 * output_size() * (1 - 1 / waves_);
    // Multiprocessors come in twos that share a port. Uneven work on the ports drains unevenly.
    const double per_port = real(geometry_.jobs) / (multiprocessors_ / 2);
    const double idle = 1 - per_port / std::ceil(per_port);
    return (read + written) * (1 + 0.23 * idle) / bytes_per_cycle_;
  }

  /// A busy chip is held back by its power limit, so that idle multiprocessors lend theirs to the
  /// others, and what counts is the work in all.
  [[nodiscard]] double energy() const {
    const double per_step =
        1.07 * tensor_cycles() * rows() / tiling_.tile_m + 13.3 * warpgroups_ + 0.001 * fetched_;
    const double per_job = steps_ * per_step + 0.29 * store();
    return real(geometry_.jobs) * per_job / multiprocessors_ + 0.048 * memory();
  }

  [[nodiscard]] double reduction() const {
    if (tiling_.reduction == Reduction::None) return 0;
    if (tiling_.reduction == Reduction::Cluster) {
      return waves_ * (547 + 0.051 * geometry_.inbox_size) + (waves_ - 1) * 650;
    }
    const double slices_size = real(geometry_.scratch_size - geometry_.slices_offset);
    return 4200 + 25 * tiling_.split_k + 3.52 * slices_size / bytes_per_cycle_;
  }

  [[nodiscard]] double repacking() const {
    double moved = 0;
    double cubes = 0;
    for (const Operand& operand : product_.operands) {
      const bool is_gathered = operand.repacking.source.column_stride != 1;
      moved += real(operand.copy_size) * (is_gathered ? 5.09 : 1.94);
      cubes += operand.repacking.cubes;
    }
    // Many tiny matrices leave most units of a cube idle.
    return cubes == 0 ? 0
                      : 2370 + std::max(moved / bytes_per_cycle_, 600 * cubes / multiprocessors_);
  }

  const Machine& machine_;
  const Product& product_;
  const sdk::MatmulProblem& problem_;
  const Tiling& tiling_;
  const Geometry& geometry_;
  double multiprocessors_;
  double bytes_per_cycle_;  ///< Of memory, for the whole chip.
  double warpgroups_;
  double waves_;
  double steps_;    ///< Of one job.
  double fetched_;  ///< In one step.
};

}  // namespace

Machine Machine::of(Device& device) {
  Machine machine{device.figures()};
  const DeviceInfo& info = machine.figures.info;
  const FunctionHandle any_kernel = find_sum_slices(device, Family::Direct);
  const Context::Scope scope{device.context()};
  machine.usable_multiprocessors[1] = static_cast<unsigned>(info.multiprocessor_count);
  for (unsigned size = 2; size <= max_cluster_size; ++size) {
    CUlaunchAttribute cluster{};
    cluster.id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION;
    cluster.value.clusterDim = {size, 1, 1};
    const auto all_shared_memory = static_cast<unsigned>(info.max_shared_memory_size);
    const CUlaunchConfig config{size,    1,        1, group_size, 1, 1, all_shared_memory,
                                nullptr, &cluster, 1};
    int clusters = 0;
    device.context().driver.max_active_clusters(&clusters, any_kernel, &config);
    machine.usable_multiprocessors[size] = static_cast<unsigned>(clusters) * size;
  }
  return machine;
}

double estimate_seconds(const Machine& machine, const Product& product, const Tiling& tiling,
                        const Geometry& geometry) {
  return Estimate{machine, product, tiling, geometry}.cycles() /
         (sustained_clock * machine.figures.clock_rate);
}

}  // namespace cubedock::gpu::hopper
