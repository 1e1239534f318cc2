// The producers: for each operand, one unit that keeps its part of the ring full.
#pragma once

#include "kernels/hopper/copy.cuh"
#include "kernels/hopper/ring.cuh"
#include "kernels/hopper/scheduler.cuh"

namespace cubedock::gpu::hopper {

/// Fetches the descriptions of an operand, which do not depend on the kernel before.
__device__ inline void prefetch_maps(const FeedArguments& arguments, unsigned operand) {
  prefetch_map(arguments.maps[operand]);
  if (arguments.sources[operand].has_edge_map) prefetch_map(arguments.edge_maps[operand]);
}

template <class Tile>
class Producer {
 public:
  /// `operand` is 0 for A and 1 for B.
  __device__ Producer(const FeedArguments& arguments, Ring ring, unsigned operand)
      : arguments_(arguments), source_(arguments.sources[operand]), ring_(ring), operand_(operand) {
    // A row of the team shares A, and a column B.
    const Team& team = arguments.schedule.team;
    const Member member{team};
    const unsigned first_sharer = is_a() ? member.row * team.columns.value : member.column;
    sharers_mask_ = source_.sharers_mask << (member.first_rank + first_sharer);
    steps_to_turn_ = is_a() ? member.column : member.row;
  }

  __device__ void run() {
    const Schedule& schedule = arguments_.schedule;
    std::uint32_t index = blockIdx.x;
    Walk walk = walk_of(find_job(schedule, Tile::n, index));
    prefetch(walk);
    wait_for_earlier_kernels();
    if (arguments_.starts_next_at_once) let_next_kernel_start();
    while (true) {
      load(walk);
      index += gridDim.x;
      if (index >= schedule.jobs) break;
      walk = walk_of(find_job(schedule, Tile::n, index));
    }
    let_next_kernel_start();

    // The team's other cubes signal this one's barriers, which must outlive their last signal.
    if (schedule.team.size.value == 1) return;
#pragma unroll 1
    for (unsigned stage = 0; stage < arguments_.stages; ++stage, ring_.advance()) {
      ring_.wait_until_empty();
    }
  }

 private:
  /// What a job reads of the operand.
  struct Walk {
    const CUtensorMap* map;
    Portion portion;
    Corner corner;  ///< Of the first box of its first step.
    std::uint32_t blocks;
    bool is_first_reader;  ///< Among the jobs that read the same boxes.
  };

  __device__ bool is_a() const { return operand_ == 0; }

  __device__ Walk walk_of(const Job& job) const {
    const std::uint32_t origin = is_a() ? job.corner.row : job.corner.column;
    const bool is_edge = origin == source_.edge_origin;
    const Corner corner{source_.step_y != 0 ? origin : 0, source_.step_y != 0 ? 0 : origin,
                        source_.batched ? job.corner.batch : 0};
    return {.map = is_edge && source_.has_edge_map ? &arguments_.edge_maps[operand_]
                                                   : &arguments_.maps[operand_],
            .portion = origin < source_.edge_origin ? source_.whole
                       : is_edge                    ? source_.edge
                                                    : Portion{},
            .corner = advanced(corner, job.first_block),
            .blocks = job.blocks,
            .is_first_reader = (is_a() ? job.corner.column : job.corner.row) == 0};
  }

  __device__ Corner advanced(Corner corner, std::uint32_t blocks) const {
    return {corner.x + blocks * source_.step_x, corner.y + blocks * source_.step_y, corner.z};
  }

  /// Keeps memory busy while the kernel before this one finishes.
  __device__ void prefetch(const Walk& walk) const {
    const unsigned blocks =
        walk.is_first_reader ? min(walk.blocks, arguments_.prefetched_steps) : 0;
    Corner corner = walk.corner;
#pragma unroll 1
    for (unsigned block = 0; block < blocks; ++block, corner = advanced(corner, 1)) {
#pragma unroll 1
      for (unsigned box = 0; box < walk.portion.boxes; ++box) {
        prefetch_box(*walk.map, {corner.x + box * panel_side, corner.y, corner.z});
      }
    }
  }

  __device__ void load(const Walk& walk) {
    Corner corner = walk.corner;
#pragma unroll 1
    for (std::uint32_t block = 0; block < walk.blocks; ++block, corner = advanced(corner, 1)) {
      if constexpr (Tile::promotes) {
#pragma unroll 1
        for (unsigned step = 0; step < arguments_.schedule.steps_per_block; ++step) {
          const unsigned term = source_.terms >> 4 * step & 0xf;
          load_stage(walk, {corner.x + term * (line_size / 2), corner.y, corner.z});
        }
      } else {
        load_stage(walk, corner);
      }
    }
  }

  __device__ void load_stage(const Walk& walk, Corner corner) {
    SharedAddress destination = ring_.stage() + source_.offset;
    const bool has_turn = steps_to_turn_ == 0;
    steps_to_turn_ = (has_turn ? source_.sharers : steps_to_turn_) - 1;
    ring_.wait_until_empty();
    ring_.full().arrive_expecting(walk.portion.size);
#pragma unroll 1
    for (unsigned boxes = has_turn ? walk.portion.boxes : 0; boxes != 0; --boxes) {
      if (source_.sharers > 1) {
        load_box_for(sharers_mask_, destination, *walk.map, corner, ring_.full(),
                     source_.cache_policy);
      } else {
        load_box(destination, *walk.map, corner, ring_.full(), source_.cache_policy);
      }
      destination += panel_size;
      corner.x += panel_side;
    }
    ring_.advance();
  }

  const FeedArguments& arguments_;
  const Source source_;
  Ring ring_;
  unsigned operand_;
  std::uint16_t sharers_mask_;
  unsigned steps_to_turn_;
};

}  // namespace cubedock::gpu::hopper
