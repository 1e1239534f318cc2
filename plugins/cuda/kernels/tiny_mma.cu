// `tiny_mma`: a plane computes 16 x 16 of D on tensor cores, straight from global memory.
//
// A fragment gives a lane positions 2p, 2p + 1, 2p + 8 and 2p + 9 of a line. Here they stand for
// the elements 4p to 4p + 3, so that one load or store moves them all. The same renaming on m, n
// and k leaves the product as it is.
#include "common/kernels/tile.cuh"
#include "kernels/mma_instructions.cuh"
#include "kernels/mma_shapes.hpp"

namespace cubedock::gpu {

/// The line that position `group + 8 * half` stands for.
CUBEDOCK_DEVICE int own_line(int half) {
  return lane_group() / 2 * 4 + lane_group() % 2 + 2 * half;
}

/// A lane's two quads of 16 x 16 elements of A or B, with zeros past the edges.
template <class Input>
class Square {
 public:
  CUBEDOCK_DEVICE Square(const Factor& factor, const Input* corner, int x_count, int k_count)
      : k_major_(factor.k_major) {
    const int lines = k_major_ ? x_count : k_count;
    const int count = (k_major_ ? k_count : x_count) - 4 * lane_place();
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      if (own_line(half) >= lines) continue;
      const Input* line = corner + own_line(half) * factor.line_stride;
      if (factor.alignment >= quad_alignment<Input> && count >= 4) {
        quads_[half] = reinterpret_cast<const uint2*>(line)[lane_place()];
      } else {
        const std::uint64_t stride = factor.element_stride;
        const Quad<Input> quad = gather_quad(line + 4 * lane_place() * stride, stride, count);
        memcpy(&quads_[half], &quad, sizeof quad);
      }
    }
  }

  CUBEDOCK_DEVICE typename MatrixInstruction<Input>::Fragment fragment(bool right) const {
    std::uint32_t blocks[2][2]{{quads_[0].x, quads_[0].y}, {quads_[1].x, quads_[1].y}};
    if (!k_major_) {
      blocks[0][0] = transpose_8x8(quads_[0].x);
      blocks[0][1] = transpose_8x8(quads_[1].x);
      blocks[1][0] = transpose_8x8(quads_[0].y);
      blocks[1][1] = transpose_8x8(quads_[1].y);
    }
    return {{blocks[0][0], blocks[!right][right], blocks[right][!right], blocks[1][1]}};
  }

 private:
  bool k_major_;
  uint2 quads_[2]{};
};

template <class Input>
CUBEDOCK_DEVICE void run_tiny_mma(const MatmulParameters& p) {
  std::uint64_t batch = cube_index() * tiny_mma_planes + threadIdx.x / 32;
  std::uint64_t row = split_off(batch, p.tiles_per_matrix);
  const std::uint64_t column = 16 * split_off(row, p.tiles_n);
  row *= 16;
  const int rows = count_before(p.m, row, 16);
  const int columns = count_before(p.n, column, 16);
  const Input* a = element_at<Input>(p.a, batch, row, 0);
  const Input* b = element_at<Input>(p.b, batch, column, 0);
  wait_for_earlier_kernels();
  if (batch >= p.batch) return;

  Quad<f32> sums[2]{};
#pragma unroll 1
  for (int k_left = static_cast<int>(p.k); k_left > 0; k_left -= 16) {
    const Square<Input> left{p.a, a, rows, min(k_left, 16)};
    const Square<Input> right{p.b, b, columns, min(k_left, 16)};
    const auto left_fragment = left.fragment(false);
    const auto right_fragment = right.fragment(true);
    MatrixInstruction<Input>::multiply(sums[0], left_fragment, right_fragment, 0);
    MatrixInstruction<Input>::multiply(sums[1], left_fragment, right_fragment, 1);
    a += 16 * (p.a.k_major ? p.a.element_stride : p.a.line_stride);
    b += 16 * (p.b.k_major ? p.b.element_stride : p.b.line_stride);
  }

  const int count = min(columns - 4 * static_cast<int>(lane_place()), 4);
#pragma unroll
  for (int half = 0; half < 2; ++half) {
    if (own_line(half) >= rows || count <= 0) continue;
    const Quad<f32> quad{
        {sums[0][2 * half], sums[0][2 * half + 1], sums[1][2 * half], sums[1][2 * half + 1]}};
    store_quad<Input>(p, {batch, row + own_line(half), column + 4 * lane_place()}, count, quad);
  }
}

#define CUBEDOCK_DEFINE(type)              \
  CUBEDOCK_KERNEL(32 * tiny_mma_planes, 8) \
  tiny_mma_##type(CUBEDOCK_BY_VALUE MatmulParameters p) { run_tiny_mma<type>(p); }
CUBEDOCK_DEFINE(f16)
CUBEDOCK_DEFINE(bf16)

}  // namespace cubedock::gpu
