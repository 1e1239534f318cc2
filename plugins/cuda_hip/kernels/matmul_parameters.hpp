// The one argument of every portable matmul kernel. The host and the device both read this file.
#pragma once

#include "cuda_hip/kernels/divisor.hpp"

#include <cubedock/vocabulary.hpp>

#include <cstddef>
#include <cstdint>

namespace cubedock::gpu {

/// A or B, as lines of elements: along k where it is `k_major`, and otherwise along m or n.
struct Factor {
  const std::byte* data;
  std::uint64_t batch_stride, line_stride, element_stride;
  std::uint64_t x_stride, k_stride;  ///< The same two, by axis; x is m or n.
  std::uint32_t alignment;  ///< Of every line, in bytes; zero unless `element_stride` is 1.
  bool k_major;
};

/// An operand of the shape of D. Its data is null where it is absent.
struct Term {
  std::byte* data;
  std::uint64_t batch_stride, row_stride, column_stride;
};

/// Alpha or beta, in the type of each accumulator.
struct Coefficient {
  double as_f64;
  float as_f32;
  std::int32_t as_i32;
};

/// Tiles are numbered down bands of this many rows of tiles, so that the cubes that run together
/// share their operands in the last-level cache.
inline constexpr std::uint32_t band_height = 8;

/// The most cubes in a launch of tiles, and the most tiles in one matrix.
inline constexpr std::uint64_t max_tile_count = (1U << 31) - 1;

struct MatmulParameters {
  Factor a, b;
  std::uint64_t batch, m, n, k;

  SmallDivisor split_k, tiles_per_matrix, tiles_per_band, tiles_n;
  std::uint32_t tiles_m;
  std::uint32_t last_rows, last_columns;  ///< Of the tiles at the edges.
  Divisor tiny_tiles_per_matrix;          ///< For the kernels that number their tiles in 64 bits.
  std::uint64_t k_per_split;              ///< A multiple of the tile's k.
  bool
      prefetches;  ///< Whether a cube may call its operands into the cache while it waits to start.
  std::uint32_t stages;

  DType output;
  Activation activation;
  bool fused;      ///< Whether more than alpha applies.
  bool d_aligned;  ///< Whether D's rows are contiguous, and start aligned for quads.
  Coefficient alpha, beta;
  Term d;

  /// Where the splits of a tile meet. With no counters, they are a cluster and use its memory.
  std::uint32_t* counters;
  std::byte* partial_sums;

  Term c, bias, scale_a, scale_b;
};

/// What a cube computes in one step along k, and how many planes or units share it on each axis.
struct TileShape {
  int m, n, k;
  int parts_m, parts_n, parts_k;

  [[nodiscard]] constexpr int parts() const { return parts_m * parts_n * parts_k; }
};

}  // namespace cubedock::gpu
