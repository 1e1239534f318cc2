// The ring of stages between the producers and the consumers.
#pragma once

#include "kernels/hopper/scheduler.cuh"

namespace cubedock::gpu::hopper {

/// One role's place in the ring, which it keeps from job to job.
class Ring {
 public:
  __device__ Ring(const FeedArguments& arguments, SharedAddress shared_memory)
      : arguments_(arguments), base_(shared_memory) {}

  /// Run by one unit of each consumer plane. A stage is empty once it has been released
  /// `readers` times.
  __device__ void initialize(unsigned plane, unsigned planes, unsigned readers) const {
#pragma unroll 1
    for (unsigned stage = plane; stage < arguments_.stages; stage += planes) {
      barrier(stage).initialize(producer_planes);
      barrier(max_stages + stage).initialize(readers);
    }
  }

  __device__ Barrier full() const { return barrier(stage_); }
  __device__ Barrier empty() const { return barrier(max_stages + stage_); }
  /// Counts the sums that the other cubes of a cluster send to a plane.
  __device__ Barrier received(unsigned plane) const { return barrier(2 * max_stages + plane); }

  __device__ void wait_until_full() const { full().wait(parity_); }
  __device__ void wait_until_empty() const { empty().wait(parity_ ^ 1); }

  __device__ SharedAddress stage() const {
    return base_ + barriers_size + stage_ * arguments_.stage_size;
  }
  /// Counted from the start of shared memory.
  __device__ SharedAddress at(unsigned offset) const { return base_ + offset; }

  __device__ void advance() {
    if (++stage_ == arguments_.stages) {
      stage_ = 0;
      parity_ ^= 1;
    }
  }

 private:
  __device__ Barrier barrier(unsigned index) const { return {base_ + index * Barrier::size}; }

  const FeedArguments& arguments_;
  SharedAddress base_;
  unsigned stage_ = 0;
  unsigned parity_ = 0;
};

/// Tells the producers of one member of the team that a stage has been read. The units of a reader
/// each take a member, and those that are left over do nothing.
class Releaser {
 public:
  __device__ Releaser(const Team& team, const Ring& ring, unsigned member)
      : has_member_(member < team.size.value) {
    if (!has_member_ || team.size.value == 1) return;
    const SharedAddress empty = ring.empty().address;
    to_member_ = in_cube(empty, Member{team}.first_rank + member) - empty;
  }

  __device__ void release(Barrier empty) const {
    if (has_member_) Barrier{empty.address + to_member_}.arrive();
  }

 private:
  bool has_member_;
  std::uint32_t to_member_ = 0;
};

}  // namespace cubedock::gpu::hopper
