// `mfma` and `wmma`: the staged matmul, with each plane's partition on matrix instructions.
#include "cuda_hip/kernels/partition.cuh"
#include "cuda_hip/kernels/shapes.hpp"
#include "cuda_hip/kernels/staged.cuh"
#include "kernels/matrix_instructions.cuh"
#include "kernels/matrix_shapes.hpp"

namespace cubedock::gpu {

template <class Instruction, class Input, TileShape Shape, PartitionBuffering Buffering>
class MatrixPartition {
 public:
  static constexpr int units = matrix_units;
  using Left = Stage<Input, Shape.m, Shape.k, true>;
  using Right = Stage<Input, Shape.n, Shape.k, true>;
  using Sums = TileSums<f32, strip_height, Shape.n, 1, 4>;

  CUBEDOCK_DEVICE void multiply(const Left& left, const Right& right) {
    multiply_partition<Buffering, tiles_m, tiles_n, Shape.k / 16>(
        [&](int i, int k) { return load(left, row(i), k); },
        [&](int j, int k) { return load(right, column(j), k); },
        [&](int i, int j, const auto& a, const auto& b) {
          Instruction::multiply(sums_[i][j], a, b);
        });
  }

  CUBEDOCK_DEVICE void write(Sums& sums, int strip) const {
#pragma unroll
    for (int i = 0; i < tiles_m; ++i) {
      if (16 * Shape.parts_m * i / Sums::rows != strip) continue;
#pragma unroll
      for (int j = 0; j < tiles_n; ++j) {
#pragma unroll
        for (int s = 0; s < sum_count; ++s) {
          sums.values[0][row(i) % Sums::rows + Instruction::sum_row(group(), s)]
                     [column(j) + line()] = sums_[i][j].values[s];
        }
      }
    }
  }

 private:
  static constexpr int planes_n = units / Instruction::plane_size / Shape.parts_m;
  static constexpr int tiles_m = Shape.m / (16 * Shape.parts_m);
  static constexpr int tiles_n = Shape.n / (16 * planes_n);
  static constexpr int sum_count = 16 * 16 / Instruction::plane_size;
  static_assert(tiles_m * tiles_n > 0 && Shape.k % 16 == 0);

  CUBEDOCK_DEVICE static unsigned plane() { return threadIdx.x / Instruction::plane_size; }
  CUBEDOCK_DEVICE static unsigned group() { return threadIdx.x % Instruction::plane_size / 16; }
  CUBEDOCK_DEVICE static unsigned line() { return threadIdx.x % 16; }
  CUBEDOCK_DEVICE static unsigned row(int i) {
    return 16 * (plane() / planes_n + i * Shape.parts_m);
  }
  CUBEDOCK_DEVICE static unsigned column(int j) { return 16 * (plane() % planes_n + j * planes_n); }

  template <class StageType>
  CUBEDOCK_DEVICE static auto load(const StageType& stage, unsigned x, int tile_k) {
    const Input* first = &stage.lines[x + line()][16 * tile_k + Instruction::first_k(group())];
    return *reinterpret_cast<const Registers<Input, Instruction::length>*>(first);
  }

  Registers<f32, sum_count> sums_[tiles_m][tiles_n]{};
};

/// Defines the kernels `name` of a list of shapes, on one instruction.
#define CUBEDOCK_MATRIX_KERNELS(name, Instruction, SHAPES)                              \
  template <class Input, TileShape Shape, PartitionBuffering Buffering>                 \
  CUBEDOCK_DEVICE void run_##name(const MatmulParameters& p) {                          \
    run_staged<Input, Shape, MatrixPartition<Instruction, Input, Shape, Buffering>>(p); \
  }                                                                                     \
  SHAPES(CUBEDOCK_DEFINE)

// Other cards get no kernel from this file, and matmul/matrix.cpp asks for none.
#if defined(__gfx908__) || defined(__gfx90a__) || defined(__gfx942__) || defined(__gfx950__) || \
    defined(CUBEDOCK_EMULATE_mfma)
#define CUBEDOCK_DEFINE(...) CUBEDOCK_BUFFERED_KERNELS(mfma, matrix_units, 1, __VA_ARGS__)
CUBEDOCK_MATRIX_KERNELS(mfma, Mfma, CUBEDOCK_MFMA_SHAPES)
#elif defined(__GFX11__) || defined(__gfx1200__) || defined(__gfx1201__)
#define CUBEDOCK_DEFINE(...) CUBEDOCK_BUFFERED_KERNELS(wmma, matrix_units, 1, __VA_ARGS__)
#ifdef __GFX11__
CUBEDOCK_MATRIX_KERNELS(wmma, WmmaGfx11, CUBEDOCK_WMMA_SHAPES)
#else
CUBEDOCK_MATRIX_KERNELS(wmma, WmmaGfx12, CUBEDOCK_WMMA_SHAPES)
#endif
#elif defined(CUBEDOCK_EMULATE_wmma_gfx11)
#define CUBEDOCK_DEFINE(...) CUBEDOCK_BUFFERED_KERNELS(wmma_gfx11, matrix_units, 1, __VA_ARGS__)
CUBEDOCK_MATRIX_KERNELS(wmma_gfx11, WmmaGfx11, CUBEDOCK_WMMA_SHAPES)
#elif defined(CUBEDOCK_EMULATE_wmma_gfx12)
#define CUBEDOCK_DEFINE(...) CUBEDOCK_BUFFERED_KERNELS(wmma_gfx12, matrix_units, 1, __VA_ARGS__)
CUBEDOCK_MATRIX_KERNELS(wmma_gfx12, WmmaGfx12, CUBEDOCK_WMMA_SHAPES)
#endif

}  // namespace cubedock::gpu
