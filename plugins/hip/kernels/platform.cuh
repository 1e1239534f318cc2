// What the kernels in plugins/cuda_hip need of an AMD card.
#pragma once

#ifdef __HIP_PLATFORM_NVIDIA__
#include "cuda/kernels/platform.cuh"
#else

#include <hip/hip_runtime.h>

#include <cstdint>

#define CUBEDOCK_DEVICE __device__ __forceinline__
// A real call would copy the kernel's argument to private memory.
#define CUBEDOCK_SELDOM_CALLED CUBEDOCK_DEVICE
#define CUBEDOCK_KERNEL(units, resident_cubes) extern "C" __global__ __launch_bounds__(units) void
#define CUBEDOCK_BY_VALUE const

namespace cubedock::gpu {

// Kernels never start early here, and there are no clusters.
CUBEDOCK_DEVICE void wait_for_earlier_kernels() {}
CUBEDOCK_DEVICE void meet_cluster() {}
CUBEDOCK_DEVICE void synchronize_cluster() {}

template <class T>
CUBEDOCK_DEVICE const T* in_cluster_peer(const T* shared, unsigned /*rank*/) {
  return shared;
}

// The fences in HIP 5's headers need the device libraries of their own release.
CUBEDOCK_DEVICE void fence_device() { __builtin_amdgcn_fence(__ATOMIC_ACQ_REL, "agent"); }

CUBEDOCK_DEVICE void synchronize_cube() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

template <int Count>
CUBEDOCK_DEVICE void store_words(void* place, const std::uint32_t (&words)[Count]) {
  __builtin_memcpy(__builtin_assume_aligned(place, sizeof words), words, sizeof words);
}

CUBEDOCK_DEVICE float f16_bits_to_float(std::uint16_t bits) {
  return __builtin_bit_cast(_Float16, bits);
}

CUBEDOCK_DEVICE std::uint16_t float_to_f16_bits(float value) {
  return __builtin_bit_cast(std::uint16_t, static_cast<_Float16>(value));
}

}  // namespace cubedock::gpu

#endif
