// The kernel language as HIP source. docs/plugins.md says what a prelude defines.
#pragma once

#include <cubedock/vocabulary.hpp>

#include <string>

namespace cubedock::gpu {

inline constexpr const char* hip_prelude = R"(#pragma clang fp contract(off)
typedef unsigned char uchar;
typedef unsigned short ushort;
typedef unsigned int uint;
typedef unsigned long ulong;
#define KERNEL(units) extern "C" __global__ __launch_bounds__(units) void
#define GLOBAL
#define SHARED
#define SHARED_ARRAY __shared__
#define UNIT_POS threadIdx.x
#define CUBE_POS(axis) (axis == 0 ? (uint)blockIdx.x : axis == 1 ? (uint)blockIdx.y : (uint)blockIdx.z)
#define BARRIER() __syncthreads()
#define BIT_CAST(type, x) __builtin_bit_cast(type, x)
#define COUNT_ONES(x) __popc(x)
#define LEADING_ZEROS(x) __clz(x)

// HIP's atomics know `long long`, and not `long`.
template <class T> __device__ inline T* cell(T* at) { return at; }
__device__ inline long long* cell(long* at) { return (long long*)at; }
__device__ inline unsigned long long* cell(ulong* at) { return (unsigned long long*)at; }
#define ATOMIC(operation, at, x) ATOMIC_##operation(cell(at), x)
#define ATOMIC_add atomicAdd
#define ATOMIC_min atomicMin
#define ATOMIC_max atomicMax
#define ATOMIC_and atomicAnd
#define ATOMIC_or atomicOr
#define ATOMIC_xor atomicXor
#define ATOMIC_xchg atomicExch
#define COMPARE_EXCHANGE(at, expected, x) atomicCAS(cell(at), expected, x)
)";

inline constexpr const char* amd_prelude = R"(
#define FROM_HALF(bits) (float)__builtin_bit_cast(_Float16, bits)
#define TO_HALF(x) __builtin_bit_cast(ushort, (_Float16)x)
#define SHUFFLE(x, lane) __builtin_amdgcn_ds_bpermute(4 * lane, x)
#define BALLOT(condition) __ballot(condition)
#define PLANE_BARRIER()                                  \
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront"); \
  __builtin_amdgcn_wave_barrier();                       \
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "wavefront")
)";

inline constexpr const char* nvidia_prelude = R"(
__device__ inline float FROM_HALF(ushort bits) {
  float x;
  asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(bits));
  return x;
}
__device__ inline ushort TO_HALF(float x) {
  ushort bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(x));
  return bits;
}
#define SHUFFLE(x, lane) __shfl_sync(~0u, x, lane)
#define BALLOT(condition) __ballot_sync(~0u, condition)
#define PLANE_BARRIER() __syncwarp()
#define BYTES_0 ".u32"
#define BYTES_1 ".s32"
#define PACKED_DOT(a, b, sum, a_is_signed, b_is_signed) ([&] {            \
  uint total;                                                             \
  asm("dp4a" BYTES_##a_is_signed BYTES_##b_is_signed " %0, %1, %2, %3;"   \
      : "=r"(total) : "r"(a), "r"(b), "r"(sum));                          \
  return total;                                                           \
}())
)";

/// `plane_size` is the card's wavefront size, for which hipRTC compiles too.
inline KernelTarget amd_kernel_target(std::uint32_t plane_size) {
  return {.target = "c",
          .format = "hip",
          .prelude = std::string{hip_prelude} + amd_prelude,
          .plane_size = plane_size,
          .features = kernel_f64 | kernel_i64_atomics | kernel_f32_atomic_add | kernel_quick_exp2,
          // Of 4096, the runtime's hidden arguments take 256.
          .max_argument_size = 3840};
}

/// For the test build.
inline KernelTarget nvidia_kernel_target() {
  KernelTarget target = amd_kernel_target(32);
  target.prelude = std::string{hip_prelude} + nvidia_prelude;
  target.features |= kernel_packed_dot;
  return target;
}

}  // namespace cubedock::gpu
