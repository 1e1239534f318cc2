// What the host hands to the Hopper kernels. Both sides compile this file.
#pragma once

#include <cubedock/vocabulary.hpp>

#include <cuda.h>

#include <bit>
#include <cstddef>
#include <cstdint>

namespace cubedock::gpu::hopper {

constexpr unsigned plane_size = 32;
constexpr unsigned group_size = 128;  ///< Units of a warpgroup, which issue a `wgmma` together.
constexpr unsigned group_rows = 64;   ///< Rows of a tile that one warpgroup multiplies.
constexpr unsigned plane_rows = 16;

/// Shared memory holds tiles as swizzled lines of this many bytes. A step along K is one line deep.
constexpr unsigned line_size = 128;
/// An operand that is contiguous across K lies in square panels of this many 16-bit elements.
constexpr unsigned panel_side = 64;
constexpr unsigned panel_size = panel_side * line_size;

/// Shared memory holds the barriers, then the ring of stages, then the output's staging area,
/// then the inbox for the sums of other cubes.
constexpr unsigned barriers_size = 1024;
constexpr unsigned max_stages = 32;
/// The output leaves in pieces of one line for each row of a plane. A plane stages two at a time.
constexpr unsigned piece_size = plane_rows * line_size;
constexpr unsigned staging_size_per_plane = 2 * piece_size;

constexpr unsigned max_cluster_size = 8;

/// A split f32 is the sum of three bf16 terms. Six of their nine products reach f32's precision.
constexpr unsigned split_terms = 3;
constexpr unsigned split_products = 6;

/// Promotion keeps a total and two partial sums.
constexpr unsigned promoted_sets = 3;

/// Each operand has a plane to load it. They make up a whole warpgroup only where they have
/// registers to hand to the consumers.
constexpr unsigned producer_planes = 2;
constexpr unsigned producer_size(unsigned accumulator_columns) {
  return accumulator_columns > 128 ? group_size : producer_planes * plane_size;
}

/// Divides numbers below 2^31 by multiplying.
struct Divisor {
  std::uint32_t value = 1;
  std::uint32_t shift = 0;
  std::uint32_t multiplier = 0;

  static constexpr Divisor of(std::uint64_t value) {
    const auto shift = static_cast<std::uint32_t>(std::bit_width(value - 1));
    const std::uint64_t excess = (std::uint64_t{1} << shift) - value;
    return {static_cast<std::uint32_t>(value), shift,
            static_cast<std::uint32_t>((excess << 32) / value + 1)};
  }

  /// Returns the remainder, and leaves the quotient in `number`.
  constexpr std::uint32_t take_from(std::uint32_t& number) const {
    const std::uint32_t whole = number;
    number = (static_cast<std::uint32_t>(std::uint64_t{whole} * multiplier >> 32) + whole) >> shift;
    return whole - number * value;
  }
};

/// The order of jobs. A job is one slice of K for one tile. From the fastest index to the slowest:
/// the member of a multicast pair, the slice, the row within a band, the column, band and batch.
struct Schedule {
  std::uint32_t jobs;
  std::uint32_t tile_m;
  std::uint32_t pair_rows, pair_columns;  ///< In tiles. Rows and columns below count pairs.
  std::uint32_t columns;
  std::uint32_t full_bands;
  Divisor slices, pairs_per_matrix, pairs_per_band, band_rows, last_band_rows;
  /// K is cut into blocks of `steps_per_block`. The first slices are longer by one block.
  std::uint32_t blocks_per_slice, longer_slices, steps_per_block;
};

/// How one operand's part of a stage is loaded.
struct Source {
  std::uint64_t cache_policy;
  std::uint32_t offset, size;    ///< Of its part, in bytes.
  std::uint32_t boxes;           ///< One, unless it lies in panels.
  std::uint32_t half_size;       ///< In bytes. Unless it is zero, a pair loads half of a box each.
  std::uint32_t step_x, step_y;  ///< From one block of K to the next. Only panels step along y.
  std::uint32_t terms;  ///< Of a split operand, the term for each step of a block, in nibbles.
  bool batched;
};

/// Names a `wgmma` instruction: a type, and for the 16-bit types the two flags.
enum Multiply : std::uint32_t {
  a_in_panels = 1,
  b_in_panels = 2,
  multiply_f16 = 0,
  multiply_bf16 = 4,
  multiply_tf32 = 8,
  multiply_e4m3 = 9,
  multiply_i8 = 10,
};

/// A matrix in global memory, with strides in elements. It is absent where `data` is null.
struct View {
  std::byte* data;
  std::uint64_t batch_stride, row_stride, column_stride;

  [[nodiscard]] constexpr std::uint64_t index(std::uint32_t batch, std::uint32_t row,
                                              std::uint32_t column) const {
    return batch * batch_stride + row * row_stride + column * column_stride;
  }
  [[nodiscard]] constexpr bool is_scalar() const {
    return (batch_stride | row_stride | column_stride) == 0;
  }
};

struct Epilogue {
  View d;
  View scales[2];
  View addends[2];  ///< C and the bias.
  /// The bits of numbers of the accumulator's type. The weights are those of the addends.
  std::uint32_t alpha, weights[2];
  std::uint32_t m, n;
  DType output;
  Activation activation;
  bool only_scales;  ///< One factor for all elements is the whole epilogue.

  [[nodiscard]] constexpr bool is_wide() const {
    return output == DType::F32 || output == DType::I32;
  }
};

enum class Store : std::uint32_t {
  Bulk,            ///< By the copy engine.
  BulkTransposed,  ///< The same, for 16-bit elements whose columns are contiguous.
  AlongRows,       ///< By units, where rows are contiguous.
  AlongColumns,    ///< By units, each taking a row. It suits any strides.
};

constexpr bool is_bulk(Store store) { return store <= Store::BulkTransposed; }

struct MatmulArguments {
  CUtensorMap maps[2];    ///< Of A and B, like `sources`.
  CUtensorMap d_maps[2];  ///< For a whole piece, and for a tile's last if that is narrower.
  Schedule schedule;
  Source sources[2];
  std::uint32_t d_map_count;
  std::uint32_t multiply;
  std::uint32_t stages, stage_size;
  std::uint32_t staging_offset, inbox_offset;
  std::uint32_t prefetched_steps;
  bool has_long_jobs;  ///< They have enough steps to hide the store of the job before.
  bool sums_in_cluster;
  bool stores_slices;  ///< Each slice is a matrix of D, for `sum_slices` to add.
  Store store;
  Epilogue epilogue;
};

struct SumArguments {
  View slices;  ///< Accumulators, with `slice_count` matrices for each of D.
  std::uint32_t slice_count;
  std::uint32_t elements;
  Divisor m, n;
  Epilogue epilogue;
};

/// One operand's copy into aligned rows, which are written in chunks of 16 bytes.
struct Repacking {
  View source;
  std::byte* destination;
  std::uint32_t cubes;
  std::uint32_t columns;
  std::uint32_t rows;
  std::uint32_t pitch;  ///< Of the destination, in chunks.
  /// A cube copies a patch of 2^patch_width chunks by as many rows as that leaves.
  std::uint32_t patch_width;
  Divisor patches_across, patches_down;
};

constexpr unsigned chunk_size = 16;
constexpr unsigned helper_cube_size = 256;  ///< Units in a cube of `repack` and `sum_slices`.
constexpr unsigned chunks_per_unit = 4;

struct RepackArguments {
  Repacking operands[2];
};

}  // namespace cubedock::gpu::hopper
