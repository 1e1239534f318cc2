// What the host hands to the Hopper kernels. Both sides compile this file.
#pragma once

#include "cuda_hip/kernels/matmul_parameters.hpp"

#include <cubedock/vocabulary.hpp>

#include <cuda.h>

#include <bit>
#include <cstddef>
#include <cstdint>

namespace cubedock::gpu::hopper {

constexpr unsigned plane_size = 32;
constexpr unsigned group_size = 128;  ///< Units of a warpgroup, which issue a `wgmma` together.
constexpr unsigned group_rows = 64;   ///< Rows of a tile that one warpgroup multiplies.
constexpr unsigned max_tile_m = 4 * group_rows;
constexpr unsigned plane_rows = 16;

/// Shared memory holds tiles as swizzled lines of this many bytes. A step along K is one line deep.
constexpr unsigned line_size = 128;
/// An operand that is contiguous across K lies in square panels of this many 16-bit elements.
constexpr unsigned panel_side = 64;
constexpr unsigned panel_size = panel_side * line_size;

/// Shared memory holds the barriers, then the ring of stages, then the output's staging area.
/// The inbox for the sums of other cubes comes last, or else takes the ring's place once K is done.
constexpr unsigned barriers_size = 1024;
constexpr unsigned max_stages = 32;
/// The output leaves in pieces of one line for each row of a plane. A plane stages two at a time,
/// or one where that leaves room for a deeper ring.
constexpr unsigned piece_size = plane_rows * line_size;

constexpr unsigned max_cluster_size = 8;

/// A split f32 is the sum of three bf16 terms. Six of their nine products reach f32's precision.
constexpr unsigned split_terms = 3;
constexpr unsigned split_products = 6;

/// Promotion keeps a total and two partial sums.
constexpr unsigned promoted_sets = 3;

/// The warpgroups that multiply a tile. In the tallest, each takes two sets of 64 rows.
constexpr unsigned consumer_groups(unsigned tile_m) {
  return tile_m == max_tile_m ? 2 : tile_m / group_rows;
}

/// Each operand has a plane to load it. They make up a whole warpgroup only where they have
/// registers to hand to the consumers.
constexpr unsigned producer_planes = 2;
constexpr unsigned producer_size(unsigned tile_m, unsigned accumulator_columns) {
  const bool needs_registers = tile_m > 2 * group_rows || accumulator_columns > 128;
  return needs_registers ? group_size : producer_planes * plane_size;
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

/// Cubes of one cluster that work on a rectangle of neighbouring tiles, and share their loads. They
/// are numbered along its rows. A cube that shares nothing is a team of one.
struct Team {
  Divisor size, columns;
  std::uint32_t rows;
};

/// The order of jobs. A job is one slice of K for one tile. From the fastest index to the slowest:
/// the member of a team, the slice, the row within a band, the column, band and batch.
struct Schedule {
  std::uint32_t jobs;
  std::uint32_t tile_m;
  Team team;
  std::uint32_t columns;  ///< Rows and columns here count teams.
  std::uint32_t full_bands;
  Divisor slices, teams_per_matrix, teams_per_band, band_rows, last_band_rows;
  /// K is cut into blocks of `steps_per_block`. The first slices are longer by one block.
  std::uint32_t blocks_per_slice, longer_slices, steps_per_block;
};

/// What one step loads of an operand.
struct Portion {
  std::uint32_t boxes;  ///< One, unless it lies in panels.
  std::uint32_t size;   ///< In bytes.
};

/// How one operand's part of a stage is loaded.
struct Source {
  std::uint64_t cache_policy;
  std::uint32_t offset;  ///< Of its part, in bytes.
  /// The copy engine is slow to fill in what lies outside a tensor, so a tile that crosses the edge
  /// loads only as far as the operand goes. It starts at `edge_origin`.
  Portion whole, edge;
  std::uint32_t edge_origin;
  bool has_edge_map;
  /// The cubes that need the same boxes load them in turns, each for all. The mask has their ranks,
  /// counted from the first.
  std::uint32_t sharers, sharers_mask;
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

/// How operands reach the ring, whatever multiplies them there.
struct FeedArguments {
  CUtensorMap maps[2], edge_maps[2];  ///< Of A and B, like `sources`.
  Schedule schedule;
  Source sources[2];
  std::uint32_t stages, stage_size;
  std::uint32_t prefetched_steps;
  /// Otherwise the next kernel starts once the last load is on its way, so that what it prefetches
  /// keeps memory busy between the two.
  bool starts_next_at_once;
};

struct MatmulArguments : FeedArguments {
  CUtensorMap d_maps[2];  ///< For a whole piece, and for a tile's last if that is narrower.
  std::uint32_t d_map_count;
  std::uint32_t multiply;
  std::uint32_t staging_offset, inbox_offset;
  std::uint32_t staging_size_per_plane;
  bool has_long_jobs;  ///< They have enough steps to hide the store of the job before.
  bool sums_in_cluster;
  bool inbox_is_in_ring;
  bool stores_slices;  ///< Each slice is a matrix of D, for `sum_slices` to add.
  Store store;
  Epilogue epilogue;
};

struct DmmaArguments : FeedArguments {
  MatmulParameters output;  ///< Only its sizes, its epilogue and where splits meet count.
};

/// A cube of `dmma` has a tile of this height, and two warpgroups to multiply it.
constexpr unsigned dmma_tile_m = 2 * group_rows;
constexpr unsigned dmma_planes = 8;
constexpr unsigned dmma_units = 3 * group_size;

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
