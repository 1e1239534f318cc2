// The ring of stages between the producers and the consumers.
#pragma once

#include "kernels/hopper/barrier.cuh"

namespace cubedock::gpu::hopper {

/// One role's place in the ring, which it keeps from job to job.
class Ring {
 public:
  __device__ Ring(const MatmulArguments& arguments, SharedAddress shared_memory)
      : arguments_(arguments), base_(shared_memory) {}

  /// Run by one unit of each consumer plane. A stage is empty once `readers` warpgroups have
  /// released it.
  __device__ void initialize(unsigned plane, unsigned planes, unsigned readers) const {
#pragma unroll 1
    for (unsigned stage = plane; stage < arguments_.stages; stage += planes) {
      barrier(stage).initialize(producer_planes);
      barrier(max_stages + stage).initialize(readers);
    }
    if (arguments_.sums_in_cluster) received(plane).initialize(1);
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
  __device__ SharedAddress staging(unsigned plane) const {
    return base_ + arguments_.staging_offset + plane * staging_size_per_plane;
  }
  __device__ SharedAddress inbox() const { return base_ + arguments_.inbox_offset; }

  __device__ void advance() {
    if (++stage_ == arguments_.stages) {
      stage_ = 0;
      parity_ ^= 1;
    }
  }

 private:
  __device__ Barrier barrier(unsigned index) const { return {base_ + index * Barrier::size}; }

  const MatmulArguments& arguments_;
  SharedAddress base_;
  unsigned stage_ = 0;
  unsigned parity_ = 0;
};

}  // namespace cubedock::gpu::hopper
