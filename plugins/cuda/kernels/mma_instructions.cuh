// Tensor-core instructions of sm_80 and later, as operations on tiles of 16 x 16.
//
// Lane l of a plane is in group l / 4, at place l % 4. Of each 16 x 8 half of a tile of sums it
// holds columns 2 * place and the next, in row `group` and then in row `group + 8`.
#pragma once

#include "cuda_hip/kernels/element.cuh"

#include <cstddef>
#include <cstdint>

namespace cubedock::gpu {

CUBEDOCK_DEVICE unsigned lane_index() { return threadIdx.x % 32; }
CUBEDOCK_DEVICE unsigned lane_group() { return lane_index() / 4; }
CUBEDOCK_DEVICE unsigned lane_place() { return lane_index() % 4; }

CUBEDOCK_DEVICE std::uint32_t shared_address(const void* pointer) {
  return static_cast<std::uint32_t>(__cvta_generic_to_shared(pointer));
}

/// The same value, which the compiler now keeps in a register in place of working it out again.
CUBEDOCK_DEVICE std::uint32_t kept(std::uint32_t value) {
  asm volatile("" : "+r"(value));
  return value;
}

/// Transposes 8 x 8 elements of 16 bits, of which each lane holds two.
CUBEDOCK_DEVICE std::uint32_t transpose_8x8(std::uint32_t pair) {
  asm volatile("movmatrix.sync.aligned.m8n8.trans.b16 %0, %0;" : "+r"(pair));
  return pair;
}

/// Rounds two numbers to f16 or bf16, in one word.
template <class T>
CUBEDOCK_DEVICE std::uint32_t pack_pair(f32 low, f32 high) {
  std::uint32_t word;
  if constexpr (std::is_same_v<T, f16>) {
    asm("cvt.rn.f16x2.f32 %0, %2, %1;" : "=r"(word) : "f"(low), "f"(high));
  } else {
    asm("cvt.rn.bf16x2.f32 %0, %2, %1;" : "=r"(word) : "f"(low), "f"(high));
  }
  return word;
}

/// For f16 and bf16.
template <class Input>
struct MatrixInstruction {
  using Sum = f32;
  static constexpr int depth = 16;

  /// Four blocks of 8 x 8. In a left fragment the halves along m alternate, in a right one those
  /// along k.
  struct Fragment {
    std::uint32_t blocks[4];
  };

  /// Where in a tile of a stage this lane starts to read, in bytes.
  CUBEDOCK_DEVICE static unsigned lane_offset(bool right, bool k_major, unsigned pitch) {
    const unsigned block = lane_index() / 8;
    const unsigned line_half = right == k_major ? block / 2 : block % 2;
    const unsigned element_half = right == k_major ? block % 2 : block / 2;
    return (8 * line_half + lane_index() % 8) * pitch + 16 * element_half;
  }

  /// Reads a tile of a stage whose lines are `Pitch` bytes apart.
  template <bool KMajor, int Pitch>
  CUBEDOCK_DEVICE static Fragment load(std::uint32_t address) {
    Fragment f;
    if constexpr (KMajor) {
      asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                   : "=r"(f.blocks[0]), "=r"(f.blocks[1]), "=r"(f.blocks[2]), "=r"(f.blocks[3])
                   : "r"(address));
    } else {
      asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                   : "=r"(f.blocks[0]), "=r"(f.blocks[1]), "=r"(f.blocks[2]), "=r"(f.blocks[3])
                   : "r"(address));
    }
    return f;
  }

  CUBEDOCK_DEVICE static void multiply(Quad<f32>& sums, const Fragment& a, const Fragment& b,
                                       int half) {
#define CUBEDOCK_MMA(type)                                                               \
  asm volatile("mma.sync.aligned.m16n8k16.row.col.f32." type "." type                    \
               ".f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"    \
               : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])              \
               : "r"(a.blocks[0]), "r"(a.blocks[1]), "r"(a.blocks[2]), "r"(a.blocks[3]), \
                 "r"(b.blocks[2 * half]), "r"(b.blocks[2 * half + 1]))
    if constexpr (std::is_same_v<Input, f16>) {
      CUBEDOCK_MMA("f16");
    } else {
      CUBEDOCK_MMA("bf16");
    }
#undef CUBEDOCK_MMA
  }
};

template <>
struct MatrixInstruction<f64> {
  using Sum = f64;
  static constexpr int depth = 8;

  /// Element [i][j] is at `group + 8 * i` along m or n, and `place + 4 * j` along k.
  struct Fragment {
    f64 elements[2][2];
  };

  CUBEDOCK_DEVICE static unsigned lane_offset(bool /*right*/, bool k_major, unsigned pitch) {
    return k_major ? lane_group() * pitch + 8 * lane_place()
                   : lane_place() * pitch + 8 * lane_group();
  }

  template <bool KMajor, int Pitch>
  CUBEDOCK_DEVICE static Fragment load(std::uint32_t address) {
    Fragment f;
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const unsigned x = 8 * (i / 2);
      const unsigned k = 4 * (i % 2);
      asm volatile("ld.shared.f64 %0, [%1];"
                   : "=d"(f.elements[i / 2][i % 2])
                   : "r"(address + (KMajor ? x * Pitch + 8 * k : k * Pitch + 8 * x)));
    }
    return f;
  }

  CUBEDOCK_DEVICE static void multiply(Quad<f64>& sums, const Fragment& a, const Fragment& b,
                                       int half) {
#if __CUDA_ARCH__ >= 900
    asm volatile(
        "mma.sync.aligned.m16n8k8.row.col.f64.f64.f64.f64 {%0, %1, %2, %3}, {%4, %5, %6, %7}, "
        "{%8, %9}, {%0, %1, %2, %3};"
        : "+d"(sums[0]), "+d"(sums[1]), "+d"(sums[2]), "+d"(sums[3])
        : "d"(a.elements[0][0]), "d"(a.elements[1][0]), "d"(a.elements[0][1]),
          "d"(a.elements[1][1]), "d"(b.elements[half][0]), "d"(b.elements[half][1]));
#else
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      asm volatile("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%2}, {%3}, {%0, %1};"
                   : "+d"(sums[2 * (i % 2)]), "+d"(sums[2 * (i % 2) + 1])
                   : "d"(a.elements[i % 2][i / 2]), "d"(b.elements[half][i / 2]));
    }
#endif
  }
};

/// f32 on the tensor cores for f64, which hold its products exactly. Where they are as fast as the
/// plain units for f32, they get closer to their peak, since they need far fewer instructions.
template <>
struct MatrixInstruction<f32> : MatrixInstruction<f64> {
  CUBEDOCK_DEVICE static unsigned lane_offset(bool /*right*/, bool k_major, unsigned pitch) {
    return k_major ? MatrixInstruction<f16>::lane_offset(true, true, pitch)
                   : lane_place() * pitch + 4 * lane_group();
  }

  template <bool KMajor, int Pitch>
  CUBEDOCK_DEVICE static Fragment load(std::uint32_t address) {
    MatrixInstruction<f16>::Fragment words;
    if constexpr (KMajor) words = MatrixInstruction<f16>::load<true, Pitch>(address);
    Fragment f;
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      if constexpr (!KMajor) {
        asm volatile("ld.shared.b32 %0, [%1];"
                     : "=r"(words.blocks[i])
                     : "r"(address + 4 * (i % 2) * Pitch + 4 * 8 * (i / 2)));
      }
      f.elements[i / 2][i % 2] = __uint_as_float(words.blocks[i]);
    }
    return f;
  }
};

}  // namespace cubedock::gpu
