// Which jobs a cube runs. The producers and the consumers each work this out for themselves.
#pragma once

#include "kernels/hopper/arguments.hpp"

namespace cubedock::gpu::hopper {

/// An element of the output.
struct Position {
  std::uint32_t batch, row, column;

  __device__ Position moved(unsigned rows, unsigned columns) const {
    return {batch, row + rows, column + columns};
  }
};

struct Job {
  Position corner;  ///< The spare tile of a pair may lie outside the output.
  std::uint32_t slice, first_block, blocks;
};

__device__ inline unsigned pair_size(const Schedule& schedule) {
  return schedule.pair_rows * schedule.pair_columns;
}

/// The cube's rank in its multicast pair, or 0.
__device__ inline unsigned pair_member(const Schedule& schedule) {
  return blockIdx.x & (pair_size(schedule) - 1);
}

/// A cube runs the jobs `blockIdx.x`, then every `gridDim.x`th. Those that run at one time cover a
/// compact patch of a band, so that they find each other's operands in the L2 cache.
__device__ inline Job find_job(const Schedule& schedule, unsigned tile_n, std::uint32_t index) {
  std::uint32_t batch = index >> (pair_size(schedule) - 1);
  const std::uint32_t slice = schedule.slices.take_from(batch);
  std::uint32_t band = schedule.pairs_per_matrix.take_from(batch);
  std::uint32_t column = schedule.pairs_per_band.take_from(band);
  const Divisor rows = band < schedule.full_bands ? schedule.band_rows : schedule.last_band_rows;
  const std::uint32_t row = band * schedule.band_rows.value + rows.take_from(column);
  // Every other band runs backwards, and so starts on the columns that are still cached.
  if (band % 2 != 0) column = schedule.columns - 1 - column;

  const unsigned member = pair_member(schedule);
  const std::uint32_t tile_row = row * schedule.pair_rows + member * (schedule.pair_rows - 1);
  const std::uint32_t tile_column =
      column * schedule.pair_columns + member * (schedule.pair_columns - 1);
  return {.corner = {batch, tile_row * schedule.tile_m, tile_column * tile_n},
          .slice = slice,
          .first_block = slice * schedule.blocks_per_slice + min(slice, schedule.longer_slices),
          .blocks = schedule.blocks_per_slice + (slice < schedule.longer_slices ? 1 : 0)};
}

}  // namespace cubedock::gpu::hopper
