// What the host hands to the kernels for many lines. Both sides compile this file.
//
// `gather` copies x into panels, each with all the lines, as `wgmma` reads them. A *job* is
// one tile of lines times 256 rows of the weights.
#pragma once

#include "kernels/hopper/arguments.hpp"
#include "kernels/quantized/arguments.hpp"

#include <cuda.h>

namespace cubedock::gpu::quantized {

/// X(the lines of a tile)
#define CUBEDOCK_QUANTIZED_TILES(X) X(32) X(64) X(96) X(128) X(160)

/// For plain weights, that kernel takes narrower tiles too, in steps of so many lines.
constexpr unsigned widest_tile = 160, width_step = 16;

/// Whether a kernel takes a format. Every width for everything would take long to compile.
constexpr bool has_tile(unsigned lines, unsigned format, bool is_f16) {
  if (format == plain_format) return lines == widest_tile;
  if (lines % 64 == 0) return true;
  return !is_f16 && (format == CUBEDOCK_FORMAT_Q4_K || format == CUBEDOCK_FORMAT_Q6_K ||
                     format == CUBEDOCK_FORMAT_Q8_0 || format == CUBEDOCK_FORMAT_MXFP4);
}

constexpr unsigned job_groups = 8, job_rows = job_groups * group_rows;

/// Shared memory holds the barriers, the ring of panels, the ring of chunks, and then each plane's
/// sums for so many lines.
constexpr unsigned ring_barriers_size = 1024, max_ring_stages = 32, staged_lines = 16;
constexpr unsigned staged_sums_size = job_groups * staged_lines * sum_pitch * sizeof(float);

/// The two planes that load make up a whole warpgroup only where they have registers to hand over.
constexpr bool hands_over_registers(unsigned tile_lines) { return tile_lines > 96; }
constexpr unsigned wgmma_units(unsigned tile_lines) {
  return 32 * job_groups + (hands_over_registers(tile_lines) ? 128 : 64);
}

/// A cube of `gather` takes so many lines and runs of each, and one of `add_shares` so many lines.
/// They are small, so that they can start beside a cube of the main kernel.
constexpr unsigned gather_lines = 4, gather_runs = 128, share_lines = 2;

/// So many tiles go through the columns together, for the sake of the L2 cache.
constexpr unsigned band_tiles = 8;

/// Cubes take turns with whole jobs. Where the last round would leave many idle, they share the
/// chunks of its jobs evenly instead, and `add_shares` finishes those that several worked on.
struct Schedule {
  constexpr Schedule(std::uint32_t jobs, hopper::Divisor cubes, std::uint32_t own_chunks,
                     std::uint32_t least_share)
      : chunks(own_chunks) {
    std::uint32_t rounds = jobs;
    shared_jobs = cubes.take_from(rounds);
    share = shared_jobs * chunks + cubes.value - 1;
    cubes.take_from(share);
    share = std::max(share, least_share);
    if (share + least_share > chunks) shared_jobs = 0;
    whole_jobs = jobs - shared_jobs;
  }

  /// The cubes that work on a shared job. Each leaves its sums in the slot numbered cube + job.
  [[nodiscard]] constexpr std::uint32_t first_cube(std::uint32_t job) const {
    return job * chunks / share;
  }
  [[nodiscard]] constexpr std::uint32_t last_cube(std::uint32_t job) const {
    return ((job + 1) * chunks - 1) / share;
  }

  std::uint32_t chunks, shared_jobs = 0, whole_jobs = 0;
  std::uint32_t share = 0;  ///< In chunks. It is less than a whole job, where any are shared.
};

struct WgmmaArguments {
  CUtensorMap plain_weights;
  Product product;
  std::byte* panels;                        ///< Null where the main kernel gathers x itself.
  std::uint64_t panel_size;                 ///< In bytes.
  SmallDivisor gather_parts, gather_bands;  ///< The cubes along a line, and across a tile.
  float* shares;                            ///< [slot][line of the tile][row of the job]
  hopper::Divisor cubes, chunks;
  std::uint32_t least_share;
  std::uint32_t columns;  ///< The jobs of one tile.
  hopper::Divisor band_jobs;
  std::uint32_t panel_stages, chunk_stages;
  std::uint64_t weights_policy;  ///< For the L2 cache.
};

}  // namespace cubedock::gpu::quantized
