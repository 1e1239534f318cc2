// Which work a cube of the kernels for many lines has.
#pragma once

#include "kernels/quantized/lines.cuh"
#include "kernels/quantized/wgmma_arguments.hpp"

namespace cubedock::gpu::quantized {

struct Job {
  Tile tile;
  std::uint32_t first_row;
  std::uint32_t first_chunk, end_chunk;
  f32* slot;  ///< Null where the cube has the whole job.
};

class Jobs {
 public:
  CUBEDOCK_DEVICE explicit Jobs(const WgmmaArguments& arguments)
      : arguments_(arguments),
        tiles_(count_tiles(arguments.product)),
        schedule(tiles_ * arguments.columns, arguments.cubes, arguments.product.chunks,
                 arguments.least_share) {}

  CUBEDOCK_DEVICE Job whole(std::uint32_t number) const {
    const std::uint32_t within = arguments_.band_jobs.take_from(number),
                        first = number * band_tiles;
    const std::uint32_t height = min(band_tiles, tiles_ - first);
    return {tile_numbered(arguments_.product, first + within % height), within / height * job_rows,
            0, schedule.chunks, nullptr};
  }

  CUBEDOCK_DEVICE f32* slot(std::uint32_t cube, std::uint32_t shared_job) const {
    return arguments_.shares + (cube + shared_job) * arguments_.product.tile_lines * job_rows;
  }

  /// Calls `visit` with each job of this cube, or the part that it has.
  CUBEDOCK_DEVICE void for_each(const auto& visit) const {
    const std::uint32_t cube = blockIdx.x, chunks = schedule.chunks;
    std::uint32_t next_whole = cube, next = cube * schedule.share;
    const std::uint32_t end = min(next + schedule.share, schedule.shared_jobs * chunks);
#pragma unroll 1
    while (next_whole < schedule.whole_jobs || next < end) {
      const bool is_whole = next_whole < schedule.whole_jobs;
      std::uint32_t shared_job = next;
      arguments_.chunks.take_from(shared_job);
      Job job = whole(is_whole ? next_whole : schedule.whole_jobs + shared_job);
      if (is_whole) {
        next_whole += arguments_.cubes.value;
      } else {
        job.first_chunk = next - shared_job * chunks;
        job.end_chunk = min(end - shared_job * chunks, chunks);
        job.slot = slot(cube, shared_job);
        next = (shared_job + 1) * chunks;
      }
      if (job.tile.matrix < 0) job.end_chunk = job.first_chunk;
      visit(job);
    }
  }

 private:
  const WgmmaArguments& arguments_;
  std::uint32_t tiles_;

 public:
  const Schedule schedule;
};

}  // namespace cubedock::gpu::quantized
