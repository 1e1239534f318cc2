// `tiled`: plain units, each with a partition of 4 x 4 tiles.
#include "cuda_hip/kernels/partition.cuh"
#include "cuda_hip/kernels/shapes.hpp"
#include "cuda_hip/kernels/staged.cuh"

namespace cubedock::gpu {

template <class T, TileShape Shape, PartitionBuffering Buffering>
class UnitPartition {
 public:
  static constexpr int units = Shape.parts();
  using Left = Stage<T, Shape.m, Shape.k, false>;
  using Right = Stage<T, Shape.n, Shape.k, false>;
  using Sums = TileSums<T, strip_height, Shape.n, 1, 4>;

  CUBEDOCK_DEVICE void multiply(const Left& left, const Right& right) {
    multiply_partition<Buffering, tiles_m, tiles_n, Shape.k>(
        [&](int i, int k) { return quad_at(&left.lines[k][row(i)]); },
        [&](int j, int k) { return quad_at(&right.lines[k][column(j)]); },
        [&](int i, int j, const Quad<T>& a, const Quad<T>& b) {
#pragma unroll
          for (int r = 0; r < 4; ++r) accumulate(sums_[i][j][r], b, a[r]);
        });
  }

  CUBEDOCK_DEVICE void write(Sums& sums, int strip) const {
#pragma unroll
    for (int i = 0; i < tiles_m; ++i) {
      if (i * Shape.parts_m * 4 / Sums::rows != strip) continue;
#pragma unroll
      for (int j = 0; j < tiles_n; ++j) {
#pragma unroll
        for (int r = 0; r < 4; ++r) {
          // One store of four would tie each sum to the register bank of its factor from B.
          volatile T* first = &sums.values[0][row(i) % Sums::rows + r][column(j)];
#pragma unroll
          for (int c = 0; c < 4; ++c) first[c] = sums_[i][j][r][c];
        }
      }
    }
  }

 private:
  static constexpr int tiles_m = Shape.m / (4 * Shape.parts_m);
  static constexpr int tiles_n = Shape.n / (4 * Shape.parts_n);
  static_assert(Shape.parts_m % 4 == 0 && Shape.parts_n % 8 == 0 && Shape.parts_k == 1);
  static_assert(Sums::rows % (4 * Shape.parts_m) == 0);

  // Each 32 units form a block of 4 x 8, and their tiles interleave, so that a load from a stage
  // reads at most 128 contiguous bytes.
  CUBEDOCK_DEVICE static unsigned row(int i) {
    return 4 * (threadIdx.x / 8 % Shape.parts_m + i * Shape.parts_m);
  }
  CUBEDOCK_DEVICE static unsigned column(int j) {
    return 4 * (threadIdx.x / (8 * Shape.parts_m) * 8 + threadIdx.x % 8 + j * Shape.parts_n);
  }

  Quad<T> sums_[tiles_m][tiles_n][4]{};
};

template <class Input, TileShape Shape, PartitionBuffering Buffering>
CUBEDOCK_DEVICE void run_tiled(const MatmulParameters& p) {
  run_staged<Input, Shape, UnitPartition<Accumulator<Input>, Shape, Buffering>>(p);
}

#define CUBEDOCK_DEFINE(resident_cubes, type, m, n, k, parts_m, parts_n, parts_k)                 \
  CUBEDOCK_BUFFERED_KERNELS(tiled, (parts_m) * (parts_n), resident_cubes, type, m, n, k, parts_m, \
                            parts_n, parts_k)
CUBEDOCK_TILED_SHAPES(CUBEDOCK_DEFINE)

}  // namespace cubedock::gpu
