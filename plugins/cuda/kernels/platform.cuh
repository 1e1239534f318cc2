// What the kernels in plugins/cuda_hip need of an NVIDIA card.
#pragma once

#include <cstdint>

#define CUBEDOCK_DEVICE __device__ __forceinline__
#define CUBEDOCK_SELDOM_CALLED __device__ __noinline__
#define CUBEDOCK_KERNEL(units, resident_cubes) \
  extern "C" __global__ __launch_bounds__(units, resident_cubes) void
#define CUBEDOCK_BY_VALUE const __grid_constant__

namespace cubedock::gpu {

/// Global memory may be touched only after this. It also lets the stream's next kernel start, and
/// run as far as its own call of this.
CUBEDOCK_DEVICE void wait_for_earlier_kernels() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}

CUBEDOCK_DEVICE void synchronize_cube() { __syncthreads(); }

/// Orders this unit's accesses for the whole device.
CUBEDOCK_DEVICE void fence_device() { asm volatile("fence.acq_rel.gpu;" ::: "memory"); }

/// A barrier over the cluster that orders no memory, and so does not wait for stores to land.
CUBEDOCK_DEVICE void meet_cluster() {
#if __CUDA_ARCH__ >= 900
  asm volatile("barrier.cluster.arrive.relaxed; barrier.cluster.wait;" ::: "memory");
#endif
}

/// A barrier over the cluster that orders shared memory.
CUBEDOCK_DEVICE void synchronize_cluster() {
#if __CUDA_ARCH__ >= 900
  // The barrier's own release would also wait for global memory.
  asm volatile("fence.release.sync_restrict::shared::cta.cluster;" ::: "memory");
  meet_cluster();
#endif
}

/// The same place in the shared memory of another cube of the cluster.
template <class T>
CUBEDOCK_DEVICE const T* in_cluster_peer(const T* shared, [[maybe_unused]] unsigned rank) {
#if __CUDA_ARCH__ >= 900
  asm("mapa.u64 %0, %0, %1;" : "+l"(shared) : "r"(rank));
#endif
  return shared;
}

/// Stores to global memory with one instruction, which the compiler cannot take apart.
CUBEDOCK_DEVICE void store_words(void* place, const std::uint32_t (&w)[2]) {
  asm volatile("st.global.v2.b32 [%0], {%1, %2};" ::"l"(place), "r"(w[0]), "r"(w[1]));
}

CUBEDOCK_DEVICE void store_words(void* place, const std::uint32_t (&w)[4]) {
  asm volatile("st.global.v4.b32 [%0], {%1, %2, %3, %4};" ::"l"(place), "r"(w[0]), "r"(w[1]),
               "r"(w[2]), "r"(w[3]));
}

CUBEDOCK_DEVICE float f16_bits_to_float(std::uint16_t bits) {
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
  return value;
}

CUBEDOCK_DEVICE std::uint16_t float_to_f16_bits(float value) {
  std::uint16_t bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
  return bits;
}

#if __CUDA_ARCH__ >= 800
#define CUBEDOCK_HAS_BF16_CONVERSION
CUBEDOCK_DEVICE std::uint16_t float_to_bf16_bits(float value) {
  std::uint16_t bits;
  asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(bits) : "f"(value));
  return bits;
}
#endif

}  // namespace cubedock::gpu
