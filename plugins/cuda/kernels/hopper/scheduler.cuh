// Which jobs a cube runs. The producers and the consumers each work this out for themselves.
#pragma once

#include "kernels/hopper/barrier.cuh"

namespace cubedock::gpu::hopper {

/// An element of the output.
struct Position {
  std::uint32_t batch, row, column;

  __device__ Position moved(unsigned rows, unsigned columns) const {
    return {batch, row + rows, column + columns};
  }
};

struct Job {
  Position corner;  ///< The spare tiles of a team lie outside the output.
  std::uint32_t slice, first_block, blocks;
};

/// Keeps the compiler from putting off the arithmetic that finds a job.
__device__ inline void pin(Job& job) {
  asm volatile(""
               : "+r"(job.corner.batch), "+r"(job.corner.row), "+r"(job.corner.column),
                 "+r"(job.slice), "+r"(job.blocks)::"memory");
}

/// A cube's place in its team, which is the same in all its jobs.
struct Member {
  __device__ explicit Member(const Team& team) {
    std::uint32_t teams = blockIdx.x;
    row = team.size.take_from(teams);
    first_rank = cluster_rank() - row;
    column = team.columns.take_from(row);
  }

  std::uint32_t row, column;
  std::uint32_t first_rank;  ///< Of the team, in its cluster.
};

/// A cube runs the jobs `blockIdx.x`, then every `gridDim.x`th. Those that run at one time cover a
/// compact patch of a band, so that they find each other's operands in the L2 cache.
__device__ inline Job find_job(const Schedule& schedule, unsigned tile_n, std::uint32_t index) {
  const Team& team = schedule.team;
  std::uint32_t batch = index;
  std::uint32_t member_row = team.size.take_from(batch);
  const std::uint32_t member_column = team.columns.take_from(member_row);
  const std::uint32_t slice = schedule.slices.take_from(batch);
  std::uint32_t band = schedule.teams_per_matrix.take_from(batch);
  std::uint32_t column = schedule.teams_per_band.take_from(band);
  const Divisor rows = band < schedule.full_bands ? schedule.band_rows : schedule.last_band_rows;
  const std::uint32_t row = band * schedule.band_rows.value + rows.take_from(column);
  // Every other band runs backwards, and so starts on the columns that are still cached.
  if (band % 2 != 0) column = schedule.columns - 1 - column;

  const std::uint32_t tile_row = row * team.rows + member_row;
  const std::uint32_t tile_column = column * team.columns.value + member_column;
  return {.corner = {batch, tile_row * schedule.tile_m, tile_column * tile_n},
          .slice = slice,
          .first_block = slice * schedule.blocks_per_slice + min(slice, schedule.longer_slices),
          .blocks = schedule.blocks_per_slice + (slice < schedule.longer_slices ? 1 : 0)};
}

}  // namespace cubedock::gpu::hopper
