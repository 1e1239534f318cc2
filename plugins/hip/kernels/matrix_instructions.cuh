// AMD's matrix instructions, as products of tiles of 16 x 16 x 16.
//
// In each, lane l holds part of row l % 16 of A, and of column l % 16 of B and of the sums. Its
// group is l / 16. A lane gives `length` neighbours along k from `first_k`, even where the hardware
// takes them for other positions: the same reordering of k in A and B leaves the product as it is.
#pragma once

#include "cuda_hip/kernels/element.cuh"

namespace cubedock::gpu {

template <class T, int Count>
struct alignas(Count * sizeof(T) < 16 ? Count * sizeof(T) : 16) Registers {
  T values[Count];
};

}  // namespace cubedock::gpu

#ifdef __HIP_PLATFORM_NVIDIA__
#include "kernels/matrix_emulation.cuh"
#else
#include "kernels/matrix_builtins.cuh"
#endif

namespace cubedock::gpu {

/// CDNA, from gfx908 to gfx950.
struct Mfma {
  static constexpr int plane_size = 64;
  static constexpr int length = 4;
  static constexpr unsigned first_k(unsigned group) { return 4 * group; }
  static constexpr unsigned sum_row(unsigned group, int i) { return 4 * group + i; }

  template <class Input>
  CUBEDOCK_DEVICE static void multiply(Registers<f32, 4>& sums, const Registers<Input, 4>& a,
                                       const Registers<Input, 4>& b) {
    if constexpr (std::is_same_v<Input, f32>) {
#pragma unroll
      for (int i = 0; i < 4; ++i) sums = mfma_16x16x4(a.values[i], b.values[i], sums);
    } else {
      sums = mfma_16x16x16(a, b, sums);
    }
  }
};

/// Both groups hold all of A and B.
struct WmmaGfx11 {
  static constexpr int plane_size = 32;
  static constexpr int length = 16;
  static constexpr unsigned first_k(unsigned /*group*/) { return 0; }
  static constexpr unsigned sum_row(unsigned group, int i) { return 2 * i + group; }

  template <class Fragment>
  CUBEDOCK_DEVICE static void multiply(Registers<f32, 8>& sums, const Fragment& a,
                                       const Fragment& b) {
    sums = wmma_gfx11(a, b, sums);
  }
};

struct WmmaGfx12 {
  static constexpr int plane_size = 32;
  static constexpr int length = 8;
  static constexpr unsigned first_k(unsigned group) { return 8 * group; }
  static constexpr unsigned sum_row(unsigned group, int i) { return 8 * group + i; }

  template <class Fragment>
  CUBEDOCK_DEVICE static void multiply(Registers<f32, 8>& sums, const Fragment& a,
                                       const Fragment& b) {
    sums = wmma_gfx12(a, b, sums);
  }
};

}  // namespace cubedock::gpu
