// Moving runs of bytes by the copy engine, which needs no tensor map for them. Addresses and sizes
// are multiples of 16.
#pragma once

#include "kernels/hopper/barrier.cuh"
#include "kernels/hopper/cache_policy.hpp"

namespace cubedock::gpu::hopper {

__device__ inline void load_bytes(SharedAddress destination, const void* source, std::uint32_t size,
                                  Barrier arrival, std::uint64_t cache_policy) {
  asm volatile(
      "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes.L2::cache_hint"
      " [%0], [%1], %2, [%3], %4;" ::"r"(destination),
      "l"(source), "r"(size), "r"(arrival.address), "l"(cache_policy)
      : "memory");
}

/// Into the L2 cache.
__device__ inline void prefetch_bytes(const void* source, std::uint32_t size) {
  asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(source), "r"(size));
}

}  // namespace cubedock::gpu::hopper
