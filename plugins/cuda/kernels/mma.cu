// `mma`: tensor cores fed through a ring of stages that cp.async fills.
#include "common/kernels/partition.cuh"
#include "kernels/async_loader.cuh"

namespace cubedock::gpu {

/// A plane's share of the tile, and of each stage along k.
template <class Input, TileShape Shape, PartitionBuffering Buffering>
class PlanePartition {
 public:
  using T = Accumulator<Input>;
  using Sums = TileSums<T, Shape.m, Shape.n, Shape.parts_k, mma_sums_padding>;
  static_assert(sizeof(Sums) == sums_size(Shape, sizeof(Input)));

  template <bool LeftKMajor, bool RightKMajor>
  CUBEDOCK_DEVICE void multiply(const std::byte* left, const std::byte* right) {
    multiply_partition<Buffering, tiles_m, tiles_n, tiles_k>(
        [&](int i, int k) { return load<false, LeftKMajor, Shape.m>(left, row(i), k); },
        [&](int j, int k) { return load<true, RightKMajor, Shape.n>(right, column(j), k); },
        [&](int i, int j, const auto& a, const auto& b) {
          Instruction::multiply(sums_[i][2 * j], a, b, 0);
          Instruction::multiply(sums_[i][2 * j + 1], a, b, 1);
        });
  }

  CUBEDOCK_DEVICE void write(Sums& sums) const {
    struct alignas(2 * sizeof(T)) Pair {
      T first, second;
    };
#pragma unroll
    for (int i = 0; i < 2 * tiles_m; ++i) {
      T* line = sums.values[slice()][row(0) + 8 * i + lane_group()];
#pragma unroll
      for (int j = 0; j < 2 * tiles_n; ++j) {
        const Quad<T>& own = sums_[i / 2][j];
        *reinterpret_cast<Pair*>(line + column(0) + 8 * j + 2 * lane_place()) = {
            own[2 * (i % 2)], own[2 * (i % 2) + 1]};
      }
    }
  }

 private:
  using Instruction = MatrixInstruction<Input>;
  static constexpr int tiles_m = Shape.m / (16 * Shape.parts_m);
  static constexpr int tiles_n = Shape.n / (16 * Shape.parts_n);
  static constexpr int tiles_k = Shape.k / (Instruction::depth * Shape.parts_k);
  static_assert(32 * Shape.parts() == mma_units && tiles_m * tiles_n * tiles_k > 0);

  CUBEDOCK_DEVICE static unsigned row(int i) {
    return 16 * (threadIdx.x / 32 % Shape.parts_m * tiles_m + i);
  }
  CUBEDOCK_DEVICE static unsigned column(int j) {
    return 16 * (threadIdx.x / (32 * Shape.parts_m) % Shape.parts_n * tiles_n + j);
  }
  CUBEDOCK_DEVICE static unsigned slice() {
    return threadIdx.x / (32 * Shape.parts_m * Shape.parts_n);
  }

  template <bool Right, bool KMajor, int Extent>
  CUBEDOCK_DEVICE static auto load(const std::byte* stage, unsigned x, int tile_k) {
    constexpr int size = sizeof(Input);
    constexpr int pitch = line_pitch(KMajor ? Shape.k : Extent, size);
    const unsigned k = (slice() * tiles_k + tile_k) * Instruction::depth;
    return Instruction::template load<Right, KMajor, pitch>(
        stage + (KMajor ? x * pitch + k * size : k * pitch + x * size));
  }

  Quad<T> sums_[tiles_m][2 * tiles_n]{};
};

template <class Input, TileShape Shape, PartitionBuffering Buffering>
CUBEDOCK_DEVICE void run_mma(const MatmulParameters& p) {
  extern __shared__ __align__(128) std::byte shared[];
  constexpr int left_size = stage_size(Shape.m, Shape.k, sizeof(Input));
  constexpr int slot_size = stage_size(Shape, sizeof(Input));
  const int stages = static_cast<int>(p.stages);

  const Tile tile = locate_tile<Shape>(p);
  if (tile.origin.batch >= p.batch) return;
  AsyncLoader<Input, Shape.m, Shape.k> a{p.a, tile, tile.origin.row, p.m};
  AsyncLoader<Input, Shape.n, Shape.k> b{p.b, tile, tile.origin.column, p.n};

  const int k_count = count_before(tile.k_end, tile.k_begin, INT32_MAX);

#ifndef NO_PREFETCH
  {
    auto early_a = a;
    auto early_b = b;
#pragma unroll 1
    for (int k = 0; k < min(k_count, (stages - 1) * Shape.k); k += Shape.k) {
      early_a.prefetch(min(k_count - k, Shape.k));
      early_b.prefetch(min(k_count - k, Shape.k));
    }
  }
#endif
  using Partition = PlanePartition<Input, Shape, Buffering>;
  Partition partition;
  wait_for_earlier_kernels();

  // The first turns of the loop, at negative k, only fill the ring.
  const int lead = (stages - 1) * Shape.k;
  int free_slot = 0;
#pragma unroll 1
  for (int k = -lead; k < k_count; k += Shape.k) {
    const int slot = free_slot + slot_size == stages * slot_size ? 0 : free_slot + slot_size;
    std::byte* left = shared + slot;
    std::byte* right = left + left_size;
    if (k >= 0) {
      wait_for_copies(stages - 2);
      a.realign(left);
      b.realign(right);
      __syncthreads();
    }
    if (k + lead < k_count) {
      a.fetch(shared + free_slot, min(k_count - (k + lead), Shape.k));
      b.fetch(shared + free_slot + left_size, min(k_count - (k + lead), Shape.k));
    }
    commit_copies();
    free_slot = slot;
    if (k < 0) continue;

    if (p.a.k_major && p.b.k_major) {
      partition.template multiply<true, true>(left, right);
    } else if (p.a.k_major) {
      partition.template multiply<true, false>(left, right);
    } else if (p.b.k_major) {
      partition.template multiply<false, true>(left, right);
    } else {
      partition.template multiply<false, false>(left, right);
    }
  }

  auto& sums = *reinterpret_cast<typename Partition::Sums*>(shared);
  __syncthreads();
  partition.write(sums);
  __syncthreads();
  finish_tile<Input, mma_units>(p, tile, sums);
}

#define CUBEDOCK_DEFINE(resident_cubes, ...) \
  CUBEDOCK_BUFFERED_KERNELS(mma, mma_units, resident_cubes, __VA_ARGS__)
CUBEDOCK_MMA_SHAPES(CUBEDOCK_DEFINE)

}  // namespace cubedock::gpu
