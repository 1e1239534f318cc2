// A cube's tile of D: where it lies, and how its sums get from shared memory to D.
#pragma once

#include "cuda_hip/kernels/epilogue.cuh"

namespace cubedock::gpu {

struct Tile {
  std::uint32_t index;  ///< Among the tiles of all matrices.
  Position origin;      ///< Its batch is past the end in a cube that has no work.
  int rows, columns;    ///< That lie within D.
  std::uint32_t split;
  std::uint64_t k_begin;
  std::int64_t k_count;  ///< A split may be empty, or even start past the end.
};

template <TileShape Shape>
CUBEDOCK_DEVICE Tile locate_tile(const MatmulParameters& p) {
  auto index = static_cast<std::uint32_t>(cube_index());
  const std::uint32_t split = split_off(index, p.split_k);
  std::uint32_t batch = index;
  std::uint32_t band = split_off(batch, p.tiles_per_matrix);
  std::uint32_t row = split_off(band, p.tiles_per_band);
  std::uint32_t column = row / band_height;
  if ((band + 1) * band_height <= p.tiles_m) {
    row %= band_height;
  } else {
    column = split_off(row, p.tiles_n);  // The last band is short, and is walked across.
  }
  row += band * band_height;
  const std::uint64_t k_begin = split * p.k_per_split;
  const auto k_left = static_cast<std::int64_t>(p.k - k_begin);
  const auto k_per_split = static_cast<std::int64_t>(p.k_per_split);
  return {index,
          {batch, std::uint64_t{row} * Shape.m, std::uint64_t{column} * Shape.n},
          static_cast<int>(row + 1 == p.tiles_m ? p.last_rows : Shape.m),
          static_cast<int>(column + 1 == p.tiles_n.value ? p.last_columns : Shape.n),
          split,
          k_begin,
          k_left < k_per_split ? k_left : k_per_split};
}

/// For the kernels that put several tiles in a cube. Tiles are numbered along rows.
CUBEDOCK_DEVICE Position locate_tiny_tile(const MatmulParameters& p, std::uint64_t index,
                                          int side) {
  auto row = static_cast<std::uint32_t>(split_off(index, p.tiny_tiles_per_matrix));
  const std::uint64_t column = split_off(row, p.tiles_n);
  return {index, std::uint64_t{row} * side, column * side};
}

/// The element of A or B at `x` along m or n, and `k`.
template <class Input>
CUBEDOCK_DEVICE const Input* element_at(const Factor& factor, std::uint64_t batch, std::uint64_t x,
                                        std::uint64_t k) {
  return reinterpret_cast<const Input*>(factor.data) + batch * factor.batch_stride +
         x * factor.x_stride + k * factor.k_stride;
}

/// A tile's sums in shared memory: one slice for each part of the cube that took a share of k.
template <class T, int Rows, int Columns, int Slices, int Padding>
struct alignas(16) TileSums {
  static constexpr int rows = Rows;
  static constexpr int columns = Columns;
  static constexpr int quad_count = Rows * Columns / 4;

  T values[Slices][Rows][Columns + Padding];

  /// The sums of the slices for `Width` neighbours, then zeros.
  template <int Width = 4>
  CUBEDOCK_DEVICE Quad<T> total(int row, int column) const {
    const auto part = [&](int slice) {
      const T* first = &values[slice][row][column];
      return Width == 4 ? quad_at(first) : Quad<T>{{*first}};
    };
    Quad<T> sum = part(0);
#pragma unroll 8
    for (int slice = 1; slice < Slices; ++slice) accumulate(sum, part(slice));
    return sum;
  }
};

/// Stores a tile to which only alpha applies, each unit `Width` neighbours in every few rows.
template <class Output, int Width, int Units, class Sums>
CUBEDOCK_DEVICE void store_scaled(const MatmulParameters& p, const Position& origin,
                                  const Sums& sums, int rows, int columns) {
  constexpr unsigned units_in_row = Sums::columns / Width;
  constexpr int row_step = Units / units_in_row;
  const int column = threadIdx.x % units_in_row * Width;
  int row = threadIdx.x / units_in_row;
  if (column >= columns) return;
  Output* next = element_at<Output>(p.d, {origin.batch, origin.row + row, origin.column + column});
#pragma unroll 2
  for (; row < rows; row += row_step, next += row_step * p.d.row_stride) {
    const Quad<Output> outputs =
        narrow_quad<Output>(scaled(p, sums.template total<Width>(row, column)));
    if constexpr (Width == 4) {
      store_aligned(next, outputs);
    } else {
      *next = outputs[0];
    }
  }
}

/// Whether this cube is the last of a tile's splits to have published its sums.
CUBEDOCK_DEVICE bool arrives_last(std::uint32_t* counter, unsigned splits) {
  fence_device();
  synchronize_cube();
  const bool last = unit_index() == 0 && atomicAdd(counter, 1U) == splits - 1;
  if (last) *counter = 0;
  if (__syncthreads_or(last) == 0) return false;
  fence_device();
  return true;
}

/// Adds up the slices and the splits, always in the same order, and stores the tile. All units call
/// it, after a barrier that follows their writes to `sums`.
template <class Input, int Units, class Sums>
CUBEDOCK_DEVICE void finish_tile(const MatmulParameters& p, const Tile& tile, Sums& sums) {
  using Sum = Quad<Accumulator<Input>>;
  const int rows = min(tile.rows, Sums::rows);
  const int columns = tile.columns;
  const unsigned splits = p.split_k.value;
  if (splits == 1 && !p.fused) {
    return visit_output<Input>(p.output, [&]<class Output>(Output) {
      if (p.d_aligned && columns % 4 == 0) {
        store_scaled<Output, 4, Units>(p, tile.origin, sums, rows, columns);
      } else {
        store_scaled<Output, 1, Units>(p, tile.origin, sums, rows, columns);
      }
    });
  }

  const auto for_each_quad = [&](unsigned first, unsigned step, const auto& function) {
#pragma unroll 1
    for (unsigned quad = first; quad < rows * (Sums::columns / 4U); quad += step) {
      const int column = quad % (Sums::columns / 4) * 4;
      if (column < columns) function(quad, quad / (Sums::columns / 4), column);
    }
  };

  const bool clustered = splits > 1 && p.counters == nullptr;
  Sum* partials = reinterpret_cast<Sum*>(p.partial_sums) +
                  std::uint64_t{tile.index} * splits * Sums::quad_count;
  unsigned first = unit_index();
  unsigned step = Units;
  if (splits > 1) {
    for_each_quad(first, step, [&](unsigned quad, int row, int column) {
      const Sum total = sums.total(row, column);
      if (clustered) {
        quad_at(&sums.values[0][row][column]) = total;
      } else {
        partials[tile.split * Sums::quad_count + quad] = total;
      }
    });
    if (clustered) {
      synchronize_cluster();
      // The cubes take runs of 32 quads in turn.
      first = (first / 32 * splits + tile.split) * 32 + first % 32;
      step *= splits;
    } else if (!arrives_last(p.counters + tile.index, splits)) {
      return;
    }
  }

  for_each_quad(first, step, [&](unsigned quad, int row, int column) {
    Sum total{};
    if (splits == 1) {
      total = sums.total(row, column);
    } else {
      constexpr unsigned in_flight = 4;
#pragma unroll 1
      for (unsigned base = 0; base < splits; base += in_flight) {
        Sum parts[in_flight]{};
#pragma unroll
        for (unsigned i = 0; i < in_flight; ++i) {
          if (base + i >= splits) continue;
          parts[i] = *(clustered ? in_cluster_peer(&quad_at(&sums.values[0][row][column]), base + i)
                                 : &partials[(base + i) * Sums::quad_count + quad]);
        }
#pragma unroll
        for (const Sum& part : parts) accumulate(total, part);
      }
    }
    const Position at{tile.origin.batch, tile.origin.row + row, tile.origin.column + column};
    store_quads<Input>(p, at, min(columns - column, 4),
                       [&](const auto& store) { store(0, 0, total); });
  });
  if (clustered) meet_cluster();  // A cube's shared memory must outlive its peers' reads.
}

}  // namespace cubedock::gpu
