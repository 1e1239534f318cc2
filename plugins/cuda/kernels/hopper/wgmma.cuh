// The warpgroup's matrix instruction, for every width that the kernels use.
#pragma once

#include "kernels/hopper/barrier.cuh"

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

// Inline PTX takes no arrays, so each width spells out its registers.
// clang-format off
#define CUBEDOCK_NAMES_16 "%0, %1, %2, %3, %4, %5, %6, %7"
#define CUBEDOCK_NAMES_32 CUBEDOCK_NAMES_16 ", %8, %9, %10, %11, %12, %13, %14, %15"
#define CUBEDOCK_NAMES_48 CUBEDOCK_NAMES_32 ", %16, %17, %18, %19, %20, %21, %22, %23"
#define CUBEDOCK_NAMES_64 CUBEDOCK_NAMES_48 ", %24, %25, %26, %27, %28, %29, %30, %31"
#define CUBEDOCK_NAMES_80 CUBEDOCK_NAMES_64 ", %32, %33, %34, %35, %36, %37, %38, %39"
#define CUBEDOCK_NAMES_96 CUBEDOCK_NAMES_80 ", %40, %41, %42, %43, %44, %45, %46, %47"
#define CUBEDOCK_NAMES_112 CUBEDOCK_NAMES_96 ", %48, %49, %50, %51, %52, %53, %54, %55"
#define CUBEDOCK_NAMES_128 CUBEDOCK_NAMES_112 ", %56, %57, %58, %59, %60, %61, %62, %63"
#define CUBEDOCK_NAMES_144 CUBEDOCK_NAMES_128 ", %64, %65, %66, %67, %68, %69, %70, %71"
#define CUBEDOCK_NAMES_160 CUBEDOCK_NAMES_144 ", %72, %73, %74, %75, %76, %77, %78, %79"
#define CUBEDOCK_NAMES_176 CUBEDOCK_NAMES_160 ", %80, %81, %82, %83, %84, %85, %86, %87"
#define CUBEDOCK_NAMES_192 CUBEDOCK_NAMES_176 ", %88, %89, %90, %91, %92, %93, %94, %95"
#define CUBEDOCK_NAMES_208 CUBEDOCK_NAMES_192 ", %96, %97, %98, %99, %100, %101, %102, %103"
#define CUBEDOCK_NAMES_224 CUBEDOCK_NAMES_208 ", %104, %105, %106, %107, %108, %109, %110, %111"
#define CUBEDOCK_NAMES_240 CUBEDOCK_NAMES_224 ", %112, %113, %114, %115, %116, %117, %118, %119"
#define CUBEDOCK_NAMES_256 CUBEDOCK_NAMES_240 ", %120, %121, %122, %123, %124, %125, %126, %127"
#define CUBEDOCK_EIGHT(i) "+r"(d[i]), "+r"(d[i + 1]), "+r"(d[i + 2]), "+r"(d[i + 3]), \
                          "+r"(d[i + 4]), "+r"(d[i + 5]), "+r"(d[i + 6]), "+r"(d[i + 7])
#define CUBEDOCK_WORDS_16 CUBEDOCK_EIGHT(0)
#define CUBEDOCK_WORDS_32 CUBEDOCK_WORDS_16, CUBEDOCK_EIGHT(8)
#define CUBEDOCK_WORDS_48 CUBEDOCK_WORDS_32, CUBEDOCK_EIGHT(16)
#define CUBEDOCK_WORDS_64 CUBEDOCK_WORDS_48, CUBEDOCK_EIGHT(24)
#define CUBEDOCK_WORDS_80 CUBEDOCK_WORDS_64, CUBEDOCK_EIGHT(32)
#define CUBEDOCK_WORDS_96 CUBEDOCK_WORDS_80, CUBEDOCK_EIGHT(40)
#define CUBEDOCK_WORDS_112 CUBEDOCK_WORDS_96, CUBEDOCK_EIGHT(48)
#define CUBEDOCK_WORDS_128 CUBEDOCK_WORDS_112, CUBEDOCK_EIGHT(56)
#define CUBEDOCK_WORDS_144 CUBEDOCK_WORDS_128, CUBEDOCK_EIGHT(64)
#define CUBEDOCK_WORDS_160 CUBEDOCK_WORDS_144, CUBEDOCK_EIGHT(72)
#define CUBEDOCK_WORDS_176 CUBEDOCK_WORDS_160, CUBEDOCK_EIGHT(80)
#define CUBEDOCK_WORDS_192 CUBEDOCK_WORDS_176, CUBEDOCK_EIGHT(88)
#define CUBEDOCK_WORDS_208 CUBEDOCK_WORDS_192, CUBEDOCK_EIGHT(96)
#define CUBEDOCK_WORDS_224 CUBEDOCK_WORDS_208, CUBEDOCK_EIGHT(104)
#define CUBEDOCK_WORDS_240 CUBEDOCK_WORDS_224, CUBEDOCK_EIGHT(112)
#define CUBEDOCK_WORDS_256 CUBEDOCK_WORDS_240, CUBEDOCK_EIGHT(120)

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
CUBEDOCK_DEFINE_WGMMA(16, 8, 9, 10, 11, 12)
CUBEDOCK_DEFINE_WGMMA(32, 16, 17, 18, 19, 20)
CUBEDOCK_DEFINE_WGMMA(48, 24, 25, 26, 27, 28)
CUBEDOCK_DEFINE_WGMMA(64, 32, 33, 34, 35, 36)
CUBEDOCK_DEFINE_WGMMA(80, 40, 41, 42, 43, 44)
CUBEDOCK_DEFINE_WGMMA(96, 48, 49, 50, 51, 52)
CUBEDOCK_DEFINE_WGMMA(112, 56, 57, 58, 59, 60)
CUBEDOCK_DEFINE_WGMMA(128, 64, 65, 66, 67, 68)
CUBEDOCK_DEFINE_WGMMA(144, 72, 73, 74, 75, 76)
CUBEDOCK_DEFINE_WGMMA(160, 80, 81, 82, 83, 84)
CUBEDOCK_DEFINE_WGMMA(176, 88, 89, 90, 91, 92)
CUBEDOCK_DEFINE_WGMMA(192, 96, 97, 98, 99, 100)
CUBEDOCK_DEFINE_WGMMA(208, 104, 105, 106, 107, 108)
CUBEDOCK_DEFINE_WGMMA(224, 112, 113, 114, 115, 116)
CUBEDOCK_DEFINE_WGMMA(256, 128, 129, 130, 131, 132)

}  // namespace cubedock::gpu::hopper
