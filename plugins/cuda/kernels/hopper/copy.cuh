// Moving data: boxes by the copy engine (TMA), and registers to and from shared memory.
#pragma once

#include "kernels/hopper/barrier.cuh"

namespace cubedock::gpu::hopper {

/// The first element of a box. x is the contiguous axis and z the batch.
struct Corner {
  std::uint32_t x, y, z;
};

__device__ inline void prefetch_map(const CUtensorMap& map) {
  asm volatile("prefetch.tensormap [%0];" ::"l"(&map));
}

// Prefetches go into the L2 cache. That is coherent, so an earlier kernel may still be writing.

__device__ inline void prefetch_line(const void* address) {
  asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
}

__device__ inline void prefetch_box(const CUtensorMap& map, Corner corner) {
  asm volatile("cp.async.bulk.prefetch.tensor.3d.L2.global [%0, {%1, %2, %3}];" ::"l"(&map),
               "r"(corner.x), "r"(corner.y), "r"(corner.z));
}

/// What lies outside the tensor arrives as zeros.
__device__ inline void load_box(SharedAddress destination, const CUtensorMap& map, Corner corner,
                                Barrier arrival, std::uint64_t cache_policy) {
  asm volatile(
      "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes.L2::cache_hint"
      " [%0], [%1, {%2, %3, %4}], [%5], %6;" ::"r"(destination),
      "l"(&map), "r"(corner.x), "r"(corner.y), "r"(corner.z), "r"(arrival.address),
      "l"(cache_policy)
      : "memory");
}

/// The box and its signal reach the same addresses in each cube whose rank is in the mask.
__device__ inline void load_box_for(std::uint16_t mask, SharedAddress destination,
                                    const CUtensorMap& map, Corner corner, Barrier arrival,
                                    std::uint64_t cache_policy) {
  asm volatile(
      "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes"
      ".multicast::cluster.L2::cache_hint [%0], [%1, {%2, %3, %4}], [%5], %6, %7;" ::"r"(
          destination),
      "l"(&map), "r"(corner.x), "r"(corner.y), "r"(corner.z), "r"(arrival.address), "h"(mask),
      "l"(cache_policy)
      : "memory");
}

/// What lies outside the tensor is dropped.
__device__ inline void store_box(const CUtensorMap& map, Corner corner, SharedAddress source) {
  asm volatile(
      "cp.async.bulk.tensor.3d.global.shared::cta.bulk_group [%0, {%1, %2, %3}], [%4];\n"
      "cp.async.bulk.commit_group;" ::"l"(&map),
      "r"(corner.x), "r"(corner.y), "r"(corner.z), "r"(source)
      : "memory");
}

/// Until at most `Pending` of this unit's stores still read shared memory.
template <int Pending>
__device__ void wait_for_stored_boxes() {
  asm volatile("cp.async.bulk.wait_group.read %0;" ::"n"(Pending) : "memory");
}

/// Lets the copy engine see what this unit wrote to shared memory.
__device__ inline void publish_to_copy_engine() {
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

/// A plane stores four 8 x 8 matrices of 16-bit elements. Each unit names one row of them.
__device__ inline void store_matrices(SharedAddress row, const std::uint32_t* words) {
  asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(row),
               "r"(words[0]), "r"(words[1]), "r"(words[2]), "r"(words[3])
               : "memory");
}

/// The same, but what each unit names receives a column.
__device__ inline void store_matrices_transposed(SharedAddress row, const std::uint32_t* words) {
  asm volatile("stmatrix.sync.aligned.m8n8.x4.trans.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(row),
               "r"(words[0]), "r"(words[1]), "r"(words[2]), "r"(words[3])
               : "memory");
}

/// Sends four words to another cube. Both addresses come from `in_cube`.
__device__ inline void send_words(SharedAddress destination, const std::uint32_t* words,
                                  Barrier arrival) {
  asm volatile(
      "st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v4.b32"
      " [%0], {%1, %2, %3, %4}, [%5];" ::"r"(destination),
      "r"(words[0]), "r"(words[1]), "r"(words[2]), "r"(words[3]), "r"(arrival.address)
      : "memory");
}

/// The 16 bytes that follow the first `skipped`, which are fewer than four.
__device__ inline uint4 chunk_within(const std::uint32_t (&words)[5], unsigned skipped) {
  const auto word = [&](int i) { return __funnelshift_r(words[i], words[i + 1], 8 * skipped); };
  return {word(0), word(1), word(2), word(3)};
}

template <class T>
__device__ T& shared_at(SharedAddress address) {
  return *static_cast<T*>(__cvta_shared_to_generic(address));
}

}  // namespace cubedock::gpu::hopper
