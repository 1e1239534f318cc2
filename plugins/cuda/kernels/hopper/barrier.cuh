// Synchronization within a cube, within a cluster and between kernels.
#pragma once

#include "kernels/hopper/arguments.hpp"

namespace cubedock::gpu::hopper {

/// An offset into the window of shared memory.
using SharedAddress = std::uint32_t;

__device__ inline unsigned lane() { return threadIdx.x % plane_size; }

/// The shuffle tells the compiler that the whole plane agrees.
__device__ inline unsigned plane_index() { return __shfl_sync(~0U, threadIdx.x / plane_size, 0); }

/// True for one unit of a converged plane, and always for the same.
__device__ inline bool is_elected() {
  std::uint32_t elected;
  asm volatile("{ .reg .pred p; elect.sync _|p, 0xffffffff; selp.u32 %0, 1, 0, p; }"
               : "=r"(elected));
  return elected != 0;
}

__device__ inline unsigned cluster_rank() {
  unsigned rank;
  asm("mov.u32 %0, %%cluster_ctarank;" : "=r"(rank));
  return rank;
}

/// Until all units of the cluster have called this or ended. It orders no memory.
__device__ inline void wait_for_cluster() {
  asm volatile("barrier.cluster.arrive.relaxed.aligned; barrier.cluster.wait.aligned;" ::
                   : "memory");
}

/// The same place in the shared memory of another cube of the cluster.
__device__ inline SharedAddress in_cube(SharedAddress address, unsigned rank) {
  asm("mapa.shared::cluster.u32 %0, %0, %1;" : "+r"(address) : "r"(rank));
  return address;
}

/// A phase of a barrier ends when all its arrivals, and all the bytes they announced, are in.
struct Barrier {
  static constexpr unsigned size = 8;
  SharedAddress address;

  __device__ void initialize(unsigned arrivals) const {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(address), "r"(arrivals));
  }

  __device__ void arrive_expecting(unsigned bytes) const {
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(address), "r"(bytes)
                 : "memory");
  }

  /// For an address from `in_cube`, or the cube's own.
  __device__ void arrive() const {
    asm volatile("mbarrier.arrive.shared::cluster.b64 _, [%0];" ::"r"(address) : "memory");
  }

  /// Until the phase of this parity has ended. On a new barrier, parity 1 has.
  __device__ void wait(unsigned parity) const {
    asm volatile(
        "{ .reg .pred ended;\n"
        "again: mbarrier.try_wait.parity.shared::cta.b64 ended, [%0], %1;\n"
        "@!ended bra again; }" ::"r"(address),
        "r"(parity)
        : "memory");
  }
};

/// Lets the copy engine and the cubes of the cluster use the barriers that were just initialized.
__device__ inline void publish_barriers(bool to_cluster) {
  asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
  __syncthreads();
  if (to_cluster) wait_for_cluster();
}

/// Until the stream's earlier kernels have finished and what they wrote is visible.
__device__ inline void wait_for_earlier_kernels() {
  asm volatile("griddepcontrol.wait;" ::: "memory");
}

/// Once every cube has said so, the stream's next kernel may start and run up to its own wait.
__device__ inline void let_next_kernel_start() {
  asm volatile("griddepcontrol.launch_dependents;");
}

template <unsigned Count>
__device__ void shrink_registers_to() {
  asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(Count));
}

template <unsigned Count>
__device__ void grow_registers_to() {
  asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(Count));
}

}  // namespace cubedock::gpu::hopper
