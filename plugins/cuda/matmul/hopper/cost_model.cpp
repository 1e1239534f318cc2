#include "matmul/hopper/cost_model.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

namespace cubedock::gpu::hopper {
namespace {

// Round figures of the chip and the kernel. What they miss is left to the fitted correction.

constexpr double sustained_clock = 0.75;     // Of the highest.
constexpr double sustained_bandwidth = 0.9;  // Of the bus's peak.

// Bytes in a cycle, for one multiprocessor.
constexpr double arrival_rate = 100;  // Into shared memory.
constexpr double cache_rate = 60;     // From the L2 cache, when all read at once.
constexpr double store_rate = 30;
constexpr double unit_store_rate = 8;  // Where the copy engine cannot address D.
constexpr double inbox_rate = 20;

constexpr double sector_size = 32;  // The least that the cache reads.

// Cycles.
constexpr double launch_cycles = 1800;
constexpr double helper_launch_cycles = 3000;
constexpr double job_cycles = 400;
constexpr double issue_cycles = 140;  // Of a producer, for a step.
constexpr double round_trip_cycles = 1200;

/// Times that overlap: the longest, and somewhat more where another comes close.
template <class... Times>
double overlap(Times... times) {
  return std::sqrt(std::sqrt((... + (times * times * times * times))));
}

double real(std::uint64_t count) { return static_cast<double>(count); }

/// The largest power of two, up to a line, that divides a pitch.
double alignment_of(std::uint64_t pitch) { return 1U << std::countr_zero(pitch | line_size); }

/// Of the rows that a cube loads, where tiles are `side` long.
double alignment_of(const Operand& operand, unsigned side) {
  const bool is_cut = operand.in_panels && operand.extent > side;
  return alignment_of(operand.tiled.strides[0] |
                      (is_cut ? side * size_of(operand.tiled.dtype) : 0));
}

}  // namespace

Estimate::Estimate(const Machine& machine, const Product& product, const Tiling& tiling,
                   const Geometry& geometry)
    : machine_(machine),
      product_(product),
      tiling_(tiling),
      geometry_(geometry),
      waves_(real(divide_up(geometry.jobs, machine.usable_multiprocessors[geometry.cluster_size]))),
      steps_(waves_ * real(divide_up(product.blocks, tiling.split_k) * product.steps_per_block)) {
  const sdk::MatmulProblem& problem = product.problem;
  const DeviceFigures& figures = machine.figures;
  const double area = real(tiling.tile_m) * tiling.tile_n;
  tensor_ =
      steps_ * area *
      (product.family == Family::Double ? 0.8 * real(product.block_depth) / (2 * figures.f64_rate)
                                        : line_size / 2.0 / figures.f16_matrix_rate);
  const double a = geometry.parts[0].loaded_size(), b = geometry.parts[1].loaded_size();
  arrival_ = steps_ * (a + b) / arrival_rate;
  issue_ = steps_ * issue_cycles;
  refill_ = std::max(steps_ - tiling.stages, 0.0) * round_trip_cycles / (tiling.stages - 1);
  cache_ = real(geometry.jobs) * steps_ / waves_ *
           (a / tiling.multicast.a + b / tiling.multicast.b) /
           (cache_rate * real(figures.info.multiprocessor_count));

  const double memory_rate =
      sustained_bandwidth * figures.memory_bandwidth / (sustained_clock * figures.clock_rate);
  reads_ = real(product.operands[0].tiled.size() + product.operands[1].tiled.size()) / memory_rate;
  const double output_size = real(size_of(problem.output));
  writes_ =
      real(problem.batch * problem.m * problem.n) * output_size / memory_rate * (1 - 1 / waves_);
  last_store_ = std::min(real(tiling.tile_m), real(problem.m)) *
                std::min(real(tiling.tile_n), real(problem.n)) * output_size /
                (is_bulk(geometry.store) ? store_rate : unit_store_rate);
  stores_ = (waves_ - 1) * last_store_;

  if (tiling.reduction == Reduction::Cluster) {
    reduction_ = waves_ * (job_cycles + geometry.inbox_size / inbox_rate);
  } else if (tiling.reduction == Reduction::Scratch) {
    reduction_ = helper_launch_cycles +
                 2 * real(geometry.scratch_size - geometry.slices_offset) / memory_rate;
  }
  for (const Operand& operand : product.operands) {
    if (!operand.is_repacked()) continue;
    // Gathering goes element by element.
    const double copying = 2 * real(operand.copy_size) / memory_rate;
    const double gathering = operand.repacking.source.column_stride != 1
                                 ? 2 * copying / real(size_of(operand.tiled.dtype))
                                 : 0;
    gathering_ += gathering;
    // Many tiny matrices leave most units of a cube idle.
    repacking_ += std::max(copying + gathering, job_cycles * operand.repacking.cubes /
                                                    real(figures.info.multiprocessor_count));
  }
  if (repacking_ > 0) repacking_ += helper_launch_cycles;
}

double Estimate::cycles() const {
  const double own =
      overlap(tensor_, arrival_, issue_, refill_, stores_) + (waves_ - 1) * job_cycles;
  return repacking_ + launch_cycles + overlap(own, cache_, reads_ + writes_) + last_store_ +
         reduction_;
}

double Estimate::rough_seconds() const {
  return cycles() / (sustained_clock * machine_.figures.clock_rate);
}

WgmmaFeatures Estimate::features() const {
  const sdk::MatmulProblem& problem = product_.problem;
  const DeviceFigures& figures = machine_.figures;
  const double all = cycles();
  const double jobs = real(geometry_.jobs);
  const double multiprocessors = real(figures.info.multiprocessor_count);
  const double covered = jobs / tiling_.split_k * tiling_.tile_m * tiling_.tile_n;
  // Multiprocessors come in twos that share a port. Uneven work on the ports drains unevenly.
  const double per_port = 2 * jobs / multiprocessors;
  const std::uint64_t d_pitch =
      std::max(problem.d.row_stride, problem.d.column_stride) * size_of(problem.output);
  const std::uint64_t tile_pitch = tiling_.tile_n * size_of(problem.output);

  // What streams from memory is mostly the larger operand.
  const int larger = problem.m >= problem.n ? 0 : 1;
  const Operand &large = product_.operands[larger], &small = product_.operands[1 - larger];
  const unsigned sharers[]{tiling_.multicast.a, tiling_.multicast.b};
  const double readers = real(larger == 0 ? geometry_.columns : geometry_.rows) * sharers[larger];
  const double large_part = geometry_.parts[larger].loaded_size();
  const double in_flight = large_part * tiling_.stages * std::min(jobs, multiprocessors) / readers;

  // A row that straddles two lines of the cache, or starts inside a sector, costs more to load.
  const unsigned sides[]{tiling_.tile_m, tiling_.tile_n};
  double straddling = 0, off_sector = 0;
  for (int i = 0; i < 2; ++i) {
    const double alignment = alignment_of(product_.operands[i], sides[i]);
    const double share = steps_ * geometry_.parts[i].loaded_size() / sharers[i] / cache_rate / all;
    straddling += share * (1 - alignment / line_size);
    off_sector += alignment < sector_size ? share : 0;
  }
  // All cubes read the smaller operand at once, and a line of the cache serves one row at a time.
  const double rows_per_line =
      line_size / std::clamp<double>(small.tiled.strides[0], 16, line_size);
  const double crowd = std::min(real(larger == 0 ? geometry_.rows : geometry_.columns),
                                multiprocessors / sharers[1 - larger]) *
                       rows_per_line;

  return make_features(
      log_of(all), tensor_ / all, arrival_ / all, issue_ / all, refill_ / all, stores_ / all,
      cache_ / all, reads_ / all, writes_ / all, last_store_ / all, reduction_ / all,
      repacking_ / all, launch_cycles / all, log_of(waves_), 1 / waves_, log_of(steps_ / waves_),
      jobs / waves_ / multiprocessors, per_port / std::ceil(per_port),
      real(problem.batch * problem.m * problem.n) / covered, tiling_.tile_m / group_rows,
      log_of(tiling_.tile_n), log_of(tiling_.stages), log_of(tiling_.split_k),
      tiling_.reduction == Reduction::Cluster, tiling_.reduction == Reduction::Scratch,
      1.0 / sharers[larger], 1.0 / sharers[1 - larger], geometry_.cluster_size,
      geometry_.leaves_room(figures, tiling_.stages),
      geometry_.staged_pieces(figures, tiling_.stages), tiling_.tile_m == max_tile_m,
      geometry_.is_brief, geometry_.store == Store::BulkTransposed, !is_bulk(geometry_.store),
      log_of(alignment_of(tile_pitch)), log_of(alignment_of(d_pitch)), larger, log_of(readers),
      log_of(large_part), log_of(geometry_.parts[1 - larger].loaded_size()),
      log_of(in_flight / figures.memory_bandwidth), log_of(alignment_of(large.tiled.strides[0])),
      log_of(alignment_of(small.tiled.strides[0])), large.in_panels, small.in_panels,
      std::min(real(small.tiled.size()) / real(figures.info.cache_size), 2.0),
      product_.family == Family::Promoted, log_of(real(size_of(problem.output))),
      log_of(real(size_of(problem.input))), gathering_ / all, straddling, off_sector,
      log_of(alignment_of(large, sides[larger])), log_of(rows_per_line), log_of(crowd),
      std::log1p(crowd * steps_ / all),
      geometry_.store == Store::AlongColumns ? (stores_ + last_store_) / all : 0);
}

}  // namespace cubedock::gpu::hopper
