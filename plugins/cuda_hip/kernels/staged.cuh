// A matmul whose operands pass through registers into two stages of shared memory. It needs no
// asynchronous copy, and takes any strides. A `Partition` does the arithmetic.
#pragma once

#include "cuda_hip/kernels/tile.cuh"

namespace cubedock::gpu {

/// `Extent` x `Depth` elements of A or B in shared memory, as padded lines.
template <class T, int Extent, int Depth, bool KMajor>
struct alignas(16) Stage {
  static constexpr int extent = Extent;
  static constexpr int depth = Depth;
  static constexpr bool k_major = KMajor;
  using Element = T;

  T lines[KMajor ? Extent : Depth][(KMajor ? Depth : Extent) + (sizeof(T) == 2 ? 8 : 4)];
};

/// A unit's share of the stages of one operand: quads that follow its lines in global memory.
template <class Input, class StageType, int Units>
class StageLoader {
 public:
  CUBEDOCK_DEVICE StageLoader(const Factor& factor, const Tile& tile, std::uint64_t x, int x_count)
      : factor_(factor),
        extent_(x_count),
        line_(factor.k_major ? threadIdx.x / (depth / 4) : threadIdx.x / (extent / 4)),
        offset_(4 * (factor.k_major ? threadIdx.x % (depth / 4) : threadIdx.x % (extent / 4))),
        next_(element_at<Input>(factor, tile.origin.batch, x, tile.k_begin) +
              line_ * factor.line_stride + offset_ * factor.element_stride) {}

  /// Whether a stage that lies within k can be read as whole quads.
  CUBEDOCK_DEVICE bool is_whole() const {
    return factor_.alignment >= quad_alignment<Input> && extent_ == extent;
  }

  /// Starts to read the next stage as whole quads.
  CUBEDOCK_DEVICE void fetch_whole() {
#pragma unroll
    for (int i = 0; i < quad_count; ++i) quads_[i] = PackedQuad<Input>::load(place(i));
  }

  /// Starts to read the next stage, of which `k_count` positions along k exist.
  CUBEDOCK_DEVICE void fetch(int k_count) {
    if (is_whole() && k_count == depth) return fetch_whole();
    const int lines = (factor_.k_major ? extent_ : k_count) - line_;
    const int count = (factor_.k_major ? k_count : extent_) - offset_;
#pragma unroll
    for (int i = 0; i < quad_count; ++i) {
      quads_[i] = PackedQuad<Input>::gather(place(i), factor_.element_stride,
                                            i * line_step() < lines ? count : 0);
    }
  }

  CUBEDOCK_DEVICE void advance() { next_ += depth * factor_.k_stride; }

  CUBEDOCK_DEVICE void store(StageType& stage) const {
    constexpr int own_length = StageType::k_major ? depth : extent;
    constexpr int other_length = StageType::k_major ? extent : depth;
    if (factor_.k_major == StageType::k_major) {
#pragma unroll
      for (int i = 0; i < quad_count; ++i) {
        auto* first = &stage.lines[line_ + i * (4 * Units / own_length)][offset_];
        *reinterpret_cast<decltype(converted(i))*>(first) = converted(i);
      }
      return;
    }
#pragma unroll
    for (int i = 0; i < quad_count; ++i) {
      const auto quad = converted(i);
#pragma unroll
      for (int j = 0; j < 4; ++j) {
        stage.lines[offset_ + j][line_ + i * (4 * Units / other_length)] = quad[j];
      }
    }
  }

 private:
  static constexpr int extent = StageType::extent;
  static constexpr int depth = StageType::depth;
  static constexpr int quad_count = extent * depth / (4 * Units);
  static_assert(quad_count * 4 * Units == extent * depth && 4 * Units % extent == 0);

  CUBEDOCK_DEVICE int line_step() const {
    return factor_.k_major ? Units / (depth / 4) : Units / (extent / 4);
  }

  CUBEDOCK_DEVICE const Input* place(int i) const {
    return next_ + i * (line_step() * factor_.line_stride);
  }

  CUBEDOCK_DEVICE auto converted(int i) const {
    if constexpr (std::is_same_v<typename StageType::Element, Input>) {
      return quads_[i];
    } else {
      return quads_[i].widened();
    }
  }

  const Factor& factor_;
  int extent_, line_, offset_;
  const Input* next_;
  PackedQuad<Input> quads_[quad_count];
};

/// `Partition` has the types `Left` and `Right` (stages) and `Sums`, `units`, `multiply(left,
/// right)`, and `write(sums, strip)`. A tile that is higher than `Sums` is stored strip by strip,
/// and cannot be split along k.
template <class Input, TileShape Shape, class Partition>
CUBEDOCK_DEVICE void run_staged(const MatmulParameters& p) {
  using Left = typename Partition::Left;
  using Right = typename Partition::Right;
  using Sums = typename Partition::Sums;
  __shared__ union {
    struct {
      Left left;
      Right right;
    } stages[2];
    Sums sums;
  } shared;

  Tile tile = locate_tile<Shape>(p);
  StageLoader<Input, Left, Partition::units> a{p.a, tile, tile.origin.row, tile.rows};
  StageLoader<Input, Right, Partition::units> b{p.b, tile, tile.origin.column, tile.columns};
  Partition partition;
  wait_for_earlier_kernels();
  if (tile.origin.batch >= p.batch) return;

  std::int64_t k_left = tile.k_count;
  const auto fetch = [&] {
    const int k_count = k_left < Shape.k ? static_cast<int>(k_left) : Shape.k;
    a.fetch(k_count);
    b.fetch(k_count);
  };
  const bool both_whole = a.is_whole() && b.is_whole();
  fetch();
#pragma unroll 1
  for (int stage = 0; k_left > 0; stage ^= 1) {
    a.store(shared.stages[stage].left);
    b.store(shared.stages[stage].right);
    k_left -= Shape.k;
    a.advance();
    b.advance();
    // The usual reads come after the barrier, so that no unit waits there for their addresses.
    const bool whole = both_whole && k_left >= Shape.k;
    if (!whole && k_left > 0) fetch();
    synchronize_cube();
    if (whole) {
      a.fetch_whole();
      b.fetch_whole();
    }
    partition.multiply(shared.stages[stage].left, shared.stages[stage].right);
  }

#pragma unroll 1
  for (int strip = 0; strip < Shape.m / Sums::rows && tile.rows > 0; ++strip) {
    synchronize_cube();
    partition.write(shared.sums, strip);
    synchronize_cube();
    finish_tile<Input, Partition::units>(p, tile, shared.sums);
    tile.origin.row += Sums::rows;
    tile.rows -= Sums::rows;
  }
}

}  // namespace cubedock::gpu
