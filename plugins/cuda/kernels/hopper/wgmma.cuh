// The warpgroup's matrix instruction, for every width that the kernels use.
#pragma once

#include "kernels/hopper/barrier.cuh"
#include "kernels/hopper/wgmma_registers.hpp"

namespace cubedock::gpu::hopper {

/// A unit's share of 64 x N sums, as bits of f32 or i32. With w the plane's index in its warpgroup
/// and l the lane, word i is row 16w + l/4 + 8(i/2 % 2) and column 8(i/4) + 2(l % 4) + i % 2.
template <int N>
using Accumulators = std::uint32_t[N / 2];

/// Tells `wgmma` where a tile of swizzled lines lies in shared memory.
struct Descriptor {
  std::uint32_t low;

  __device__ static Descriptor at(SharedAddress address) {
    return {(address & 0x3ffff) >> 4 | (panel_size >> 4) << 16};
  }
  __device__ Descriptor operator+(unsigned bytes) const { return {low + (bytes >> 4)}; }

  __device__ std::uint64_t bits() const {
    constexpr std::uint64_t eight_lines = 8 * line_size >> 4;
    constexpr std::uint64_t swizzle_128_bytes = 1;
    return low | eight_lines << 32 | swizzle_128_bytes << 62;
  }
};

__device__ inline void begin_multiplies() {
  asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
}

__device__ inline void commit_multiplies() {
  asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

/// Until at most `Pending` commits are unfinished.
template <int Pending>
__device__ void wait_for_multiplies() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(Pending) : "memory");
}

/// Keeps the compiler from moving a use of the accumulators across this point.
template <int Count>
__device__ void pin(std::uint32_t (&words)[Count]) {
#pragma unroll
  for (std::uint32_t& word : words) asm volatile("" : "+r"(word)::"memory");
}

// clang-format off
// A, B, ADD, TA and TB are the positions of the operands that follow the registers.
#define CUBEDOCK_ISSUE(N, TYPES, OPTIONS, A, B, ADD)                                   \
  asm volatile("{ .reg .pred add; setp.ne.u32 add, %" #ADD ", 0;\n"                    \
               "wgmma.mma_async.sync.aligned.m64n" #N TYPES " {" CUBEDOCK_NAMES_##N    \
               "}, %" #A ", %" #B ", add" OPTIONS "; }"                                \
               : CUBEDOCK_WORDS_##N                                                    \
               : "l"(a.bits()), "l"(b.bits()), "r"(add), "n"(Kind & a_in_panels),      \
                 "n"((Kind & b_in_panels) / b_in_panels))

#define CUBEDOCK_DEFINE_WGMMA(N, A, B, ADD, TA, TB)                                    \
  template <unsigned Kind>                                                             \
  __device__ void wgmma(Accumulators<N>& d, Descriptor a, Descriptor b, int add) {     \
    if constexpr (Kind == multiply_i8) {                                               \
      CUBEDOCK_ISSUE(N, "k32.s32.s8.s8", "", A, B, ADD);                               \
    } else if constexpr (Kind == multiply_e4m3) {                                      \
      CUBEDOCK_ISSUE(N, "k32.f32.e4m3.e4m3", ", 1, 1", A, B, ADD);                     \
    } else if constexpr (Kind == multiply_tf32) {                                      \
      CUBEDOCK_ISSUE(N, "k8.f32.tf32.tf32", ", 1, 1", A, B, ADD);                      \
    } else if constexpr (Kind >= multiply_bf16) {                                      \
      CUBEDOCK_ISSUE(N, "k16.f32.bf16.bf16", ", 1, 1, %" #TA ", %" #TB, A, B, ADD);    \
    } else {                                                                           \
      CUBEDOCK_ISSUE(N, "k16.f32.f16.f16", ", 1, 1, %" #TA ", %" #TB, A, B, ADD);      \
    }                                                                                  \
  }
// clang-format on

/// `wgmma<Kind>(d, a, b, add)` starts d = a x b, or d += a x b, over 32 bytes of K.
CUBEDOCK_WGMMA_WIDTHS(CUBEDOCK_DEFINE_WGMMA)

}  // namespace cubedock::gpu::hopper
