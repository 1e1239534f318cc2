// What the host hands to the kernels for many lines. Both sides compile this file.
//
// `gather` copies x into panels, each with all the lines, as `wgmma` reads them. A *job* is
// one tile of lines times 256 rows of the weights.
#pragma once

#include "kernels/quantized/arguments.hpp"

#include <cuda.h>

namespace cubedock::gpu::quantized {

/// X(the lines of a tile)
#define CUBEDOCK_QUANTIZED_TILES(X) X(32) X(64) X(96) X(128) X(160)

/// Every width for everything would take long to compile.
constexpr bool has_tile(unsigned lines, unsigned format, bool is_f16) {
  if (lines % 64 == 0 || format == plain_format) return true;
  return !is_f16 && (format == CUBEDOCK_FORMAT_Q4_K || format == CUBEDOCK_FORMAT_Q6_K ||
                     format == CUBEDOCK_FORMAT_Q8_0 || format == CUBEDOCK_FORMAT_MXFP4);
}

constexpr unsigned job_groups = 8, job_rows = job_groups * group_rows;

/// Shared memory holds the barriers, the ring of panels, the ring of chunks, and then each plane's
/// sums for so many lines.
constexpr unsigned ring_barriers_size = 1024, max_ring_stages = 32, staged_lines = 16;
constexpr unsigned staged_sums_size = job_groups * staged_lines * sum_pitch * sizeof(float);

/// The two planes that load make up a whole warpgroup only where they have registers to hand over.
constexpr bool hands_over_registers(unsigned tile_lines) { return tile_lines > 64; }
constexpr unsigned wgmma_units(unsigned tile_lines) {
  return 32 * job_groups + (hands_over_registers(tile_lines) ? 128 : 64);
}

/// A cube of `gather` takes so many lines and values of k, and one of `add_shares` so many lines.
constexpr unsigned gather_lines = 8, gather_depth = 1024, share_lines = 4;

/// Cubes take turns with whole jobs. Where the last round would leave many idle, they share the
/// chunks of its jobs evenly instead, and `add_shares` finishes those that several worked on.
struct Schedule {
  constexpr Schedule(std::uint32_t jobs, std::uint32_t cubes, std::uint32_t own_chunks,
                     std::uint32_t least_share)
      : chunks(own_chunks), shared_jobs(jobs % cubes) {
    share = std::max((shared_jobs * chunks + cubes - 1) / cubes, least_share);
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

  std::uint32_t chunks, shared_jobs, whole_jobs = 0;
  std::uint32_t share = 0;  ///< In chunks. It is less than a whole job, where any are shared.
};

struct WgmmaArguments {
  CUtensorMap plain_weights;
  Product product;
  std::byte* panels;
  std::uint64_t panel_size;  ///< In bytes.
  float* shares;             ///< [slot][line of the tile][row of the job]
  std::uint32_t cubes, least_share;
  std::uint32_t columns;  ///< The jobs of one tile.
  std::uint32_t band;     ///< So many tiles go through the columns together.
  std::uint32_t panel_stages, chunk_stages;
  std::uint64_t weights_policy;  ///< For the L2 cache.
};

}  // namespace cubedock::gpu::quantized
