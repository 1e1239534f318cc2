// `few_rows` and `tiny`: products in which an element is used so seldom that units read it straight
// from global memory, in blocks of 4 x 4.
#include "cuda_hip/kernels/shapes.hpp"
#include "cuda_hip/kernels/tile.cuh"

namespace cubedock::gpu {

/// 4 x 4 elements of A or B as they lie in memory, with zeros past the edges.
template <class Input>
class Block {
 public:
  CUBEDOCK_DEVICE Block(const Factor& factor, const Input* first, int x_count, int k_count)
      : k_major_(factor.k_major) {
    const int lines = k_major_ ? x_count : k_count;
    const int count = k_major_ ? k_count : x_count;
    if (factor.alignment >= quad_alignment<Input> && count == 4) {
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        if (i < lines) lines_[i] = PackedQuad<Input>::load(first + i * factor.line_stride);
      }
      return;
    }
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      lines_[i] = PackedQuad<Input>::gather(first + i * factor.line_stride, factor.element_stride,
                                            i < lines ? count : 0);
    }
  }

  /// The four elements along m or n at one k.
  CUBEDOCK_DEVICE Quad<Accumulator<Input>> at(int k) const {
    Quad<Accumulator<Input>> quad;
#pragma unroll
    for (int x = 0; x < 4; ++x) {
      const auto across = widen(lines_[x][k]);
      const auto along = widen(lines_[k][x]);
      quad[x] = k_major_ ? across : along;
    }
    return quad;
  }

 private:
  bool k_major_;
  PackedQuad<Input> lines_[4]{};
};

/// Adds to a block of D the products of four positions along k in every `k_step`.
template <class Input, class Sum>
CUBEDOCK_DEVICE void multiply_blocks(const MatmulParameters& p, const Position& origin,
                                     std::uint64_t k, std::int64_t k_left, int k_step,
                                     Sum (&sums)[4]) {
  const int rows = count_before(p.m, origin.row, 4);
  const int columns = count_before(p.n, origin.column, 4);
  const Input* a = element_at<Input>(p.a, origin.batch, origin.row, k);
  const Input* b = element_at<Input>(p.b, origin.batch, origin.column, k);
#pragma unroll 1
  for (; k_left > 0; k_left -= k_step) {
    const int k_count = k_left < 4 ? static_cast<int>(k_left) : 4;
    const Block<Input> right{p.b, b, columns, k_count};
    const Block<Input> left{p.a, a, rows, k_count};
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const Sum column = left.at(i);
      const Sum row = right.at(i);
#pragma unroll
      for (int r = 0; r < 4; ++r) accumulate(sums[r], row, column[r]);
    }
    a += k_step * p.a.k_stride;
    b += k_step * p.b.k_stride;
  }
}

/// A cube's units share out n and k, with neighbours along B's lines.
template <class Input>
CUBEDOCK_DEVICE void run_few_rows(const MatmulParameters& p) {
  constexpr TileShape shape = few_rows_shape;
  using T = Accumulator<Input>;
  __shared__ TileSums<T, shape.m, shape.n, shape.parts_k, 4> shared;

  const Tile tile = locate_tile<shape>(p);
  const int unit = unit_index();
  const int slice = p.b.k_major ? unit % shape.parts_k : unit / shape.parts_n;
  const int column = 4 * (p.b.k_major ? unit / shape.parts_k : unit % shape.parts_n);
  wait_for_earlier_kernels();
  if (tile.origin.batch >= p.batch) return;

  Quad<T> sums[4]{};
  multiply_blocks<Input>(p, {tile.origin.batch, tile.origin.row, tile.origin.column + column},
                         tile.k_begin + 4 * slice, tile.k_count - 4 * slice, shape.k, sums);
#pragma unroll
  for (int r = 0; r < 4; ++r) quad_at(&shared.values[slice][r][column]) = sums[r];
  synchronize_cube();
  finish_tile<Input, shape.parts()>(p, tile, shared);
}

/// A unit has one block of D, so that a cube holds several small matrices.
template <class Input>
CUBEDOCK_DEVICE void run_tiny(const MatmulParameters& p) {
  const Position at = locate_tiny_tile(p, cube_index() * tiny_units + unit_index(), 4);
  wait_for_earlier_kernels();
  if (at.batch >= p.batch) return;

  Quad<Accumulator<Input>> sums[4]{};
  multiply_blocks<Input>(p, at, 0, p.k, 4, sums);
  store_quads<Input>(p, at, count_before(p.n, at.column, 4), [&](const auto& store) {
#pragma unroll
    for (int r = 0; r < 4; ++r) {
      if (at.row + r < p.m) store(0, r, sums[r]);
    }
  });
}

#define CUBEDOCK_DEFINE(type)                                                                 \
  CUBEDOCK_KERNEL(few_rows_shape.parts(), few_rows_resident_cubes(sizeof(type)))              \
  few_rows_##type##_4x32x128(CUBEDOCK_BY_VALUE MatmulParameters p) { run_few_rows<type>(p); } \
  CUBEDOCK_KERNEL(tiny_units, sizeof(type) == 8 ? 4 : 6)                                      \
  tiny_##type(CUBEDOCK_BY_VALUE MatmulParameters p) { run_tiny<type>(p); }
CUBEDOCK_INPUT_TYPES(CUBEDOCK_DEFINE)

}  // namespace cubedock::gpu
