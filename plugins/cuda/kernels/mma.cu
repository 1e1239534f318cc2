// `mma`: tensor cores fed through a ring of stages that cp.async fills.
#include "cuda_hip/kernels/partition.cuh"
#include "kernels/async_loader.cuh"

namespace cubedock::gpu {

/// A plane's share of the tile, and of each stage along k.
template <class Input, TileShape Shape, PartitionBuffering Buffering>
class PlanePartition {
 public:
  using T = Accumulator<Input>;
  using Sums = TileSums<T, Shape.m, Shape.n, Shape.parts_k, mma_sums_padding>;
  static_assert(sizeof(Sums) == sums_size(Shape, sizeof(Input)));

  /// `left` and `right` are the shared addresses of the first stage.
  CUBEDOCK_DEVICE PlanePartition(const MatmulParameters& p, std::uint32_t left, std::uint32_t right)
      : left_(kept(left + own_offset(false, p.a.k_major, Shape.m, row()))),
        right_(kept(right + own_offset(true, p.b.k_major, Shape.n, column()))) {}

  /// Multiplies the stage that lies `slot` bytes after the first.
  template <bool LeftKMajor, bool RightKMajor>
  CUBEDOCK_DEVICE void multiply(std::uint32_t slot) {
    multiply_partition<Buffering, tiles_m, tiles_n, tiles_k>(
        [&](int i, int k) { return load<LeftKMajor, Shape.m>(left_ + slot, i, k); },
        [&](int j, int k) { return load<RightKMajor, Shape.n>(right_ + slot, j, k); },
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
      T* line = sums.values[slice()][row() + 8 * i + lane_group()];
#pragma unroll
      for (int j = 0; j < 2 * tiles_n; ++j) {
        const auto& own = sums_[i / 2][j];
        *reinterpret_cast<Pair*>(line + column() + 8 * j + 2 * lane_place()) = {
            static_cast<T>(own[2 * (i % 2)]), static_cast<T>(own[2 * (i % 2) + 1])};
      }
    }
  }

 private:
  using Instruction = MatrixInstruction<Input>;
  static constexpr int tiles_m = Shape.m / (16 * Shape.parts_m);
  static constexpr int tiles_n = Shape.n / (16 * Shape.parts_n);
  static constexpr int tiles_k = Shape.k / (Instruction::depth * Shape.parts_k);
  static_assert(32 * Shape.parts() == mma_units && tiles_m * tiles_n * tiles_k > 0);

  CUBEDOCK_DEVICE static unsigned row() { return threadIdx.x / 32 % Shape.parts_m * 16 * tiles_m; }
  CUBEDOCK_DEVICE static unsigned column() {
    return threadIdx.x / (32 * Shape.parts_m) % Shape.parts_n * 16 * tiles_n;
  }
  CUBEDOCK_DEVICE static unsigned slice() {
    return threadIdx.x / (32 * Shape.parts_m * Shape.parts_n);
  }

  static constexpr unsigned pitch(bool k_major, int extent) {
    return line_pitch(k_major ? Shape.k : extent, sizeof(Input));
  }

  static constexpr unsigned offset(bool k_major, int extent, unsigned x, unsigned k) {
    return (k_major ? x : k) * pitch(k_major, extent) + (k_major ? k : x) * sizeof(Input);
  }

  CUBEDOCK_DEVICE static unsigned own_offset(bool right, bool k_major, int extent, unsigned x) {
    return offset(k_major, extent, x, slice() * tiles_k * Instruction::depth) +
           Instruction::lane_offset(right, k_major, pitch(k_major, extent));
  }

  template <bool KMajor, int Extent>
  CUBEDOCK_DEVICE static auto load(std::uint32_t first, int tile_x, int tile_k) {
    return Instruction::template load<KMajor, pitch(KMajor, Extent)>(
        first + offset(KMajor, Extent, 16 * tile_x, Instruction::depth * tile_k));
  }

  std::uint32_t left_, right_;
  Quad<typename Instruction::Sum> sums_[tiles_m][2 * tiles_n]{};
};

template <class Input, TileShape Shape, PartitionBuffering Buffering>
CUBEDOCK_DEVICE void run_mma(const MatmulParameters& p) {
  extern __shared__ __align__(128) std::byte shared[];
  constexpr std::uint32_t slot_size = stage_size(Shape, sizeof(Input));
  const std::uint32_t left = shared_address(shared);
  const std::uint32_t right = left + stage_size(Shape.m, Shape.k, sizeof(Input));

  const Tile tile = locate_tile<Shape>(p);
  if (tile.origin.batch >= p.batch) return;
  AsyncLoader<Input, Shape.m, Shape.k> a{p.a, tile, tile.origin.row, tile.rows, left};
  AsyncLoader<Input, Shape.n, Shape.k> b{p.b, tile, tile.origin.column, tile.columns, right};
  using Partition = PlanePartition<Input, Shape, Buffering>;
  Partition partition{p, left, right};
  const int k_count = kept(max(static_cast<int>(tile.k_count), 0));
  const int lead = kept((p.stages - 1) * Shape.k);
  const std::uint32_t last_slot = kept((p.stages - 1) * slot_size);
  if (p.prefetches) {
    a.prefetch(k_count);
    b.prefetch(k_count);
  }
  wait_for_earlier_kernels();

  // The first turns of the loop, before k passes the lead, only fill the ring.
  std::uint32_t slot = 0;
#pragma unroll 1
  for (int k = 0; k < k_count + lead; k += Shape.k) {
    const std::uint32_t free_slot = slot;
    slot = slot == last_slot ? 0 : slot + slot_size;
    if (k >= lead) {
      wait_for_copies(p.stages - 2);
      a.realign(slot);
      b.realign(slot);
      synchronize_cube();
    }
    if (k + Shape.k <= k_count) {
      a.fetch(free_slot);
      b.fetch(free_slot);
    } else if (k < k_count) {
      a.fetch_last(free_slot, k_count - k);
      b.fetch_last(free_slot, k_count - k);
    }
    commit_copies();
    if (k < lead) continue;

    if (p.a.k_major) {
      p.b.k_major ? partition.template multiply<true, true>(slot)
                  : partition.template multiply<true, false>(slot);
    } else {
      p.b.k_major ? partition.template multiply<false, true>(slot)
                  : partition.template multiply<false, false>(slot);
    }
  }

  auto& sums = *reinterpret_cast<typename Partition::Sums*>(shared);
  synchronize_cube();
  partition.write(sums);
  synchronize_cube();
  finish_tile<Input, mma_units>(p, tile, sums);
}

#define CUBEDOCK_DEFINE(resident_cubes, ...) \
  CUBEDOCK_BUFFERED_KERNELS(mma, mma_units, resident_cubes, __VA_ARGS__)
CUBEDOCK_MMA_SHAPES(CUBEDOCK_DEFINE)

}  // namespace cubedock::gpu
