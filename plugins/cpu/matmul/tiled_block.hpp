#pragma once

#include "cpu/matmul/plan.hpp"

#include <cstdint>

namespace cubedock::cpu {

/// Where a block of `tiled` keeps things in its thread's workspace. Offsets count bytes.
struct TiledWorkspace {
  /// Rows of A that are packed together where that transposes them: whole vectors and whole strips.
  static constexpr std::uint64_t transposed_rows = 48;
  /// Of packed A. The excess keeps its rows in different cache sets.
  static constexpr std::uint64_t a_stride = Partition::max_depth + 16;

  TiledWorkspace(const Routines& routines, std::uint64_t rows, std::uint64_t columns,
                 std::uint64_t tile_k);

  std::uint64_t panel_size, sums_stride;
  std::uint64_t b_offset, sums_offset, size;
};

/// The rows that stay in registers together.
constexpr std::uint64_t strip_rows(PartitionBuffering buffering) {
  return buffering == PartitionBuffering::Single ? Partition::max_rows : Partition::max_rows - 2;
}

/// Packing pays only for what is then read many times. Up to these sizes of a block, an operand
/// that needs no widening and has contiguous rows is read where it lies.
inline constexpr std::uint64_t max_panels_with_a_in_place = 8;
inline constexpr std::uint64_t max_rows_with_b_in_place = 18;

void compute_tiled_block(const Block& block);

}  // namespace cubedock::cpu
