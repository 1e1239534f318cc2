// The producers: for each operand, one unit that keeps its part of the ring full.
#pragma once

#include "kernels/hopper/copy.cuh"
#include "kernels/hopper/ring.cuh"
#include "kernels/hopper/scheduler.cuh"

namespace cubedock::gpu::hopper {

template <class Tile>
class Producer {
 public:
  /// `operand` is 0 for A and 1 for B.
  __device__ Producer(const MatmulArguments& arguments, Ring ring, unsigned operand)
      : arguments_(arguments),
        map_(arguments.maps[operand]),
        source_(arguments.sources[operand]),
        ring_(ring),
        is_a_(operand == 0),
        half_offset_(pair_member(arguments.schedule) * source_.half_size) {}

  __device__ void run() {
    const Schedule& schedule = arguments_.schedule;
    std::uint32_t index = blockIdx.x;
    Job job = find_job(schedule, Tile::n, index);
    prefetch(job);
    wait_for_earlier_kernels();
    let_next_kernel_start();
    while (true) {
      load(job);
      index += gridDim.x;
      if (index >= schedule.jobs) break;
      job = find_job(schedule, Tile::n, index);
    }

    // The other cube of a pair signals this one's barriers, which must outlive its last signal.
    if (pair_size(schedule) == 1) return;
#pragma unroll 1
    for (unsigned stage = 0; stage < arguments_.stages; ++stage, ring_.advance()) {
      ring_.wait_until_empty();
    }
  }

 private:
  /// The first box of a job's first step.
  __device__ Corner first_corner(const Job& job) const {
    const std::uint32_t origin = is_a_ ? job.corner.row : job.corner.column;
    const Corner corner{source_.step_y != 0 ? origin : 0,
                        (source_.step_y != 0 ? 0 : origin) + half_offset_ / line_size,
                        source_.batched ? job.corner.batch : 0};
    return advanced(corner, job.first_block);
  }

  __device__ Corner advanced(Corner corner, std::uint32_t blocks) const {
    return {corner.x + blocks * source_.step_x, corner.y + blocks * source_.step_y, corner.z};
  }

  /// Keeps memory busy while the kernel before this one finishes. Of the cubes that read the same
  /// boxes, only the first asks for them.
  __device__ void prefetch(const Job& job) const {
    const bool is_first = (is_a_ ? job.corner.column : job.corner.row) == 0;
    const unsigned blocks = is_first ? min(job.blocks, arguments_.prefetched_steps) : 0;
    Corner corner = first_corner(job);
#pragma unroll 1
    for (unsigned block = 0; block < blocks; ++block, corner = advanced(corner, 1)) {
#pragma unroll 1
      for (unsigned box = 0; box < source_.boxes; ++box) {
        prefetch_box(map_, {corner.x + box * panel_side, corner.y, corner.z});
      }
    }
  }

  __device__ void load(const Job& job) {
    Corner corner = first_corner(job);
#pragma unroll 1
    for (std::uint32_t block = 0; block < job.blocks; ++block, corner = advanced(corner, 1)) {
      if constexpr (Tile::promotes) {
#pragma unroll 1
        for (unsigned step = 0; step < arguments_.schedule.steps_per_block; ++step) {
          const unsigned term = source_.terms >> 4 * step & 0xf;
          load_stage({corner.x + term * (line_size / 2), corner.y, corner.z});
        }
      } else {
        load_stage(corner);
      }
    }
  }

  __device__ void load_stage(Corner corner) {
    SharedAddress destination = ring_.stage() + source_.offset + half_offset_;
    ring_.wait_until_empty();
    ring_.full().arrive_expecting(source_.size);
    unsigned boxes = source_.boxes;
#pragma unroll 1
    do {
      if (source_.half_size != 0) {
        load_box_for_pair(destination, map_, corner, ring_.full(), source_.cache_policy);
      } else {
        load_box(destination, map_, corner, ring_.full(), source_.cache_policy);
      }
      destination += panel_size;
      corner.x += panel_side;
    } while (--boxes != 0);
    ring_.advance();
  }

  const MatmulArguments& arguments_;
  const CUtensorMap& map_;
  const Source source_;
  Ring ring_;
  bool is_a_;
  unsigned half_offset_;
};

}  // namespace cubedock::gpu::hopper
