// `tiny_mma`: a plane computes 16 x 16 of D on tensor cores, straight from global memory.
//
// A fragment gives a lane positions 2p, 2p + 1, 2p + 8 and 2p + 9 of a line. Here they stand for
// the elements 4p to 4p + 3, so that one load or store moves them all. The same renaming on m, n
// and k leaves the product as it is.
#include "cuda_hip/kernels/tile.cuh"
#include "kernels/mma_instructions.cuh"
#include "kernels/mma_shapes.hpp"

namespace cubedock::gpu {

/// The line that position `group + 8 * half` stands for.
CUBEDOCK_DEVICE int own_line(int half) {
  return lane_group() / 2 * 4 + lane_group() % 2 + 2 * half;
}

/// A lane's two quads of 16 x 16 elements of A or B in each of a plane's matrices, with zeros past
/// the edges.
template <class Input>
class Squares {
 public:
  CUBEDOCK_DEVICE Squares(const Factor& factor, const Input* corner, int matrices, int x_count,
                          int k_count)
      : k_major_(factor.k_major) {
    const int lines = k_major_ ? x_count : k_count;
    const int length = k_major_ ? k_count : x_count;
    const int count = length - 4 * lane_place();
    const Input* first = corner + own_line(0) * factor.line_stride + 4 * lane_place();
    const auto load = [&](const auto& read) {
#pragma unroll
      for (int i = 0; i < tiny_mma_matrices; ++i) {
#pragma unroll
        for (int half = 0; half < 2; ++half) {
          quads_[i][half] = read(first + i * factor.batch_stride + 2 * half * factor.line_stride,
                                 i < matrices && own_line(half) < lines ? count : 0);
        }
      }
    };
    if (factor.alignment >= quad_alignment<Input> && length % 4 == 0) {
      load([](const Input* quad, int valid) { return valid > 0 ? Packed::load(quad) : Packed{}; });
    } else {
      load([](const Input* quad, int valid) { return Packed::gather(quad, 1, valid); });
    }
  }

  CUBEDOCK_DEVICE typename MatrixInstruction<Input>::Fragment fragment(int i, bool right) const {
    std::uint32_t blocks[2][2];  // By their halves along m or n, and along k.
#pragma unroll
    for (int j = 0; j < 4; ++j) blocks[j / 2][j % 2] = quads_[i][j / 2].words[j % 2];
    if (!k_major_) {
#pragma unroll
      for (int j = 0; j < 4; ++j)
        blocks[j % 2][j / 2] = transpose_8x8(quads_[i][j / 2].words[j % 2]);
    }
    return {{blocks[0][0], blocks[!right][right], blocks[right][!right], blocks[1][1]}};
  }

 private:
  using Packed = PackedQuad<Input>;

  bool k_major_;
  Packed quads_[tiny_mma_matrices][2];
};

/// A plane has the same tile of several matrices, which share the work of finding it.
template <class Input>
CUBEDOCK_DEVICE void run_tiny_mma(const MatmulParameters& p) {
  const auto [group, row, column] =
      locate_tiny_tile(p, cube_index() * tiny_mma_planes + threadIdx.x / 32, 16);
  const std::uint64_t batch = group * tiny_mma_matrices;
  const int matrices = kept(count_before(p.batch, batch, tiny_mma_matrices));
  const int rows = kept(count_before(p.m, row, 16));
  const int columns = kept(count_before(p.n, column, 16));
  const Input* a = element_at<Input>(p.a, batch, row, 0);
  const Input* b = element_at<Input>(p.b, batch, column, 0);
  wait_for_earlier_kernels();
  if (matrices == 0) return;

  Quad<f32> sums[tiny_mma_matrices][2]{};
#pragma unroll 1
  for (int k_left = static_cast<int>(p.k); k_left > 0; k_left -= 16) {
    const Squares<Input> left{p.a, a, matrices, rows, min(k_left, 16)};
    const Squares<Input> right{p.b, b, matrices, columns, min(k_left, 16)};
#pragma unroll
    for (int i = 0; i < tiny_mma_matrices; ++i) {
      const auto left_fragment = left.fragment(i, false);
      const auto right_fragment = right.fragment(i, true);
      MatrixInstruction<Input>::multiply(sums[i][0], left_fragment, right_fragment, 0);
      MatrixInstruction<Input>::multiply(sums[i][1], left_fragment, right_fragment, 1);
    }
    a += 16 * p.a.k_stride;
    b += 16 * p.b.k_stride;
  }

  const int count = min(columns - 4 * static_cast<int>(lane_place()), 4);
  if (count <= 0) return;
  const Position first{batch, row + own_line(0), column + 4 * lane_place()};
  store_quads<Input>(p, first, count, [&](const auto& store) {
#pragma unroll
    for (int j = 0; j < 2 * tiny_mma_matrices; ++j) {
      const int i = j / 2;
      const int half = j % 2;
      if (i >= matrices || own_line(half) >= rows) continue;
      store(i, 2 * half,
            Quad<f32>{{sums[i][0][2 * half], sums[i][0][2 * half + 1], sums[i][1][2 * half],
                       sums[i][1][2 * half + 1]}});
    }
  });
}

#define CUBEDOCK_DEFINE(type)              \
  CUBEDOCK_KERNEL(32 * tiny_mma_planes, 5) \
  tiny_mma_##type(CUBEDOCK_BY_VALUE MatmulParameters p) { run_tiny_mma<type>(p); }
CUBEDOCK_DEFINE(f16)
CUBEDOCK_DEFINE(bf16)

}  // namespace cubedock::gpu
