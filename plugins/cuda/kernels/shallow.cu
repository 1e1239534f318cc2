// `shallow`: products with so short a k that writing D is most of the work.
//
// Rows of D that lie eight apart are misaligned alike. So each plane takes such rows, and moves its
// window on B's columns until its sums line up with memory. They then go straight from registers to
// D in whole chunks of 16 bytes, whatever D's pitch. An epilogue or a wide D takes the usual way.
#include "cuda_hip/kernels/tile.cuh"
#include "kernels/mma_instructions.cuh"
#include "kernels/mma_shapes.hpp"

namespace cubedock::gpu {

using Chunk = std::uint32_t[shallow_chunk / 2];

/// Brings one step of an operand into shared memory, with k along its lines.
template <int Lines>
class ShallowLoader {
 public:
  /// Reads the lines from `first` on. What lies outside the operand becomes zero.
  CUBEDOCK_DEVICE void fetch(const Factor& factor, const Tile& tile, std::int64_t first,
                             std::uint64_t extent, int k) {
#pragma unroll
    for (int i = 0; i < turns; ++i) {
      const auto [line, start] = place(factor, i);
      const std::uint64_t x = first + line;
      const int count = line < Lines && start < shallow_depth && x < extent
                            ? static_cast<int>(tile.k_count) - k - start
                            : 0;
      const auto* source = element_at<std::uint16_t>(factor, tile.origin.batch, x, k + start);
#pragma unroll
      for (int j = 0; j < shallow_chunk; ++j, source += factor.k_stride) {
        elements_[i][j] = j < count ? *source : 0;
      }
    }
  }

  CUBEDOCK_DEVICE void store(const Factor& factor, std::byte* stage) const {
#pragma unroll
    for (int i = 0; i < turns; ++i) {
      const auto [line, start] = place(factor, i);
      if (line >= Lines || start >= shallow_depth) continue;
      const auto pair = [&](int j) {
        return __byte_perm(elements_[i][j], elements_[i][j + 1], 0x5410);
      };
      *reinterpret_cast<uint4*>(stage + shallow_offset(line, start)) = {pair(0), pair(2), pair(4),
                                                                        pair(6)};
    }
  }

 private:
  static constexpr unsigned chunks_per_line = shallow_depth / shallow_chunk;
  static constexpr int turns = divide_up(Lines * chunks_per_line, mma_units);

  struct Place {
    int line, start;
  };

  /// Neighbouring units read neighbours in memory.
  CUBEDOCK_DEVICE static Place place(const Factor& factor, int turn) {
    const unsigned index = turn * mma_units + threadIdx.x;
    return {
        static_cast<int>(factor.k_major ? index / chunks_per_line : index % Lines),
        static_cast<int>(factor.k_major ? index % chunks_per_line : index / Lines) * shallow_chunk};
  }

  std::uint32_t elements_[turns][shallow_chunk];
};

/// Stores the part of a chunk that lies within a row of `n` elements.
CUBEDOCK_DEVICE void store_chunk(std::uint16_t* row, std::int64_t column, std::int64_t n,
                                 const Chunk& words) {
  if (column >= 0 && column + shallow_chunk <= n) return store_words(row + column, words);
  const int begin = column < 0 ? -column : 0;
  const int end = column < n ? min(n - column, std::int64_t{shallow_chunk}) : 0;
#pragma unroll
  for (int i = 0; i < shallow_chunk; ++i) {
    if (i >= begin && i < end) row[column + i] = words[i / 2] >> i % 2 * 16;
  }
}

template <class Input, int N>
CUBEDOCK_DEVICE void run_shallow(const MatmulParameters& p) {
  using Instruction = MatrixInstruction<Input>;
  extern __shared__ __align__(128) std::byte shared[];
  constexpr unsigned right_offset = shallow_offset(shallow_tile_m, 0);

  const Tile tile = locate_tile<TileShape{shallow_tile_m, N, shallow_depth}>(p);
  const unsigned plane = threadIdx.x / 32;
  auto* const first_row =
      element_at<std::uint16_t>(p.d, {tile.origin.batch, tile.origin.row + plane, 0});
  const bool in_chunks = stores_chunks(p);
  const unsigned lead =
      in_chunks ? reinterpret_cast<std::uintptr_t>(first_row) / 2 % shallow_chunk : 0;
  // A unit names one line of a fragment's four blocks. B's are taken in the order that gives a unit
  // the sums of a whole chunk, from four instructions.
  const unsigned block = lane_index() / 8, line = lane_index() % 8;
  const unsigned left_line = plane + 8 * (block % 2 * 8 + line);
  const unsigned right_line = shallow_chunk - lead + line / 2 * 8 + block / 2 * 2 + line % 2;
  wait_for_earlier_kernels();
  if (tile.origin.batch >= p.batch) return;

  const auto k_count = static_cast<int>(p.k);
  std::byte* step = shared;
#pragma unroll 1
  for (int k = 0; k < k_count; k += shallow_depth, step += shallow_step_size(N)) {
    ShallowLoader<shallow_tile_m> left;
    ShallowLoader<N + shallow_chunk> right;
    left.fetch(p.a, tile, tile.origin.row, p.m, k);
    right.fetch(p.b, tile, tile.origin.column - shallow_chunk, p.n, k);
    left.store(p.a, step);
    right.store(p.b, step + right_offset);
  }
  synchronize_cube();

  const int row = 8 * lane_group();
#pragma unroll 1
  for (int column = 0; column < tile.columns; column += 32) {
    Quad<f32> sums[4]{};
#pragma unroll 1
    for (int k = 0; k < k_count; k += Instruction::depth) {
      const auto load = [&](unsigned offset) {
        return Instruction::template load<true, 0>(shared_address(shared) +
                                                   k / shallow_depth * shallow_step_size(N) +
                                                   shallow_offset(0, k % shallow_depth) + offset);
      };
      const auto a = load(shallow_offset(left_line, block / 2 * 8));
#pragma unroll
      for (int j = 0; j < 2; ++j) {
        const auto b = load(right_offset + shallow_offset(column, 0) +
                            shallow_offset(right_line + 4 * j, block % 2 * 8));
        Instruction::multiply(sums[2 * j], a, b, 0);
        Instruction::multiply(sums[2 * j + 1], a, b, 1);
      }
    }
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      if (static_cast<int>(plane) + row + 64 * half >= tile.rows) break;
      const std::uint64_t first = tile.origin.column + column + shallow_chunk * lane_place();
      if (!in_chunks) {
#pragma unroll
        for (int j = 0; j < 4; j += 2) {
          const Position at{tile.origin.batch, tile.origin.row + plane + row + 64 * half,
                            first + 2 * j};
          const Quad<f32> quad{{sums[j][2 * half], sums[j][2 * half + 1], sums[j + 1][2 * half],
                                sums[j + 1][2 * half + 1]}};
          const int count = count_before(p.n, at.column, 4);
          if (count > 0)
            store_quads<Input>(p, at, count, [&](const auto& store) { store(0, 0, quad); });
        }
        continue;
      }
      Chunk words;
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        words[i] = pack_pair<Input>(p.alpha.as_f32 * sums[i][2 * half],
                                    p.alpha.as_f32 * sums[i][2 * half + 1]);
      }
      store_chunk(first_row + (row + 64 * half) * p.d.row_stride, first - lead, p.n, words);
    }
  }
}

#define CUBEDOCK_DEFINE(type, n)                        \
  CUBEDOCK_KERNEL(mma_units, shallow_resident_cubes(n)) \
  shallow_##type##_##n(CUBEDOCK_BY_VALUE MatmulParameters p) { run_shallow<type, n>(p); }
#define CUBEDOCK_DEFINE_BOTH(n) CUBEDOCK_DEFINE(f16, n) CUBEDOCK_DEFINE(bf16, n)
CUBEDOCK_SHALLOW_WIDTHS(CUBEDOCK_DEFINE_BOTH)

}  // namespace cubedock::gpu
