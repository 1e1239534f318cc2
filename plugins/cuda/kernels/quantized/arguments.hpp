// What the host hands to the kernels of quantised products. Both sides compile this file.
//
// All of them compute the transposed product: the weights are the left factor, which a matrix
// instruction takes from registers, and the lines of x are the right one. A plane takes one group
// of 32 rows of the weights, a *chunk* of k at a time.
#pragma once

#include "cuda_hip/kernels/divisor.hpp"

#include <cubedock/plugin_quantized_matmul.h>
#include <cubedock/vocabulary.hpp>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

namespace cubedock::gpu::quantized {

constexpr unsigned group_rows = 32;
/// A *step* of k is one matrix instruction's. A *panel* is as deep as `wgmma` takes lines of x.
constexpr unsigned step_depth = 16, panel_steps = 4, panel_depth = panel_steps * step_depth;
constexpr unsigned panel_line_size = 2 * panel_depth;
/// The floats from one line to the next, where a plane leaves its sums in shared memory.
constexpr unsigned sum_pitch = group_rows + 4;

/// It follows the formats of blocks. The weights are of the type that is multiplied.
constexpr unsigned plain_format = CUBEDOCK_FORMAT_INT4_G128 + 1;

struct Layout {
  unsigned values, head_size, body_size;  ///< Of one block of one row.
  unsigned chunk_depth;

  [[nodiscard]] constexpr unsigned panels() const { return chunk_depth / panel_depth; }
  [[nodiscard]] constexpr unsigned block_size() const {
    return group_rows * (head_size + body_size);
  }
  [[nodiscard]] constexpr unsigned chunk_size() const {
    return chunk_depth / values * block_size();
  }
};

constexpr Layout layout_of(unsigned format) {
  return std::array<Layout, plain_format + 1>{{{32, 2, 16, 128},
                                               {32, 4, 16, 128},
                                               {32, 6, 16, 128},
                                               {32, 8, 16, 128},
                                               {32, 2, 32, 128},
                                               {256, 0, 144, 256},
                                               {256, 0, 176, 256},
                                               {256, 2, 208, 256},
                                               {32, 1, 16, 128},
                                               {32, 4, 16, 128},
                                               {64, 4, 32, 128},
                                               {128, 4, 64, 128},
                                               {8, 0, 16, 64}}}[format];
}

/// An operand of rank 3. Its strides count bytes.
struct Array {
  std::byte* data;  ///< Null where it is absent.
  std::uint64_t outer_stride, inner_stride, column_stride;
  DType dtype;
  bool has_quads;  ///< Any four elements from a multiple of 4 on move with one instruction.
};

/// Lines that are multiplied by one matrix together.
struct alignas(16) Tile {
  std::int32_t matrix;  ///< Negative for lines whose expert is out of range.
  std::uint32_t first;  ///< The number of its first line, or where `order` has that.
  std::uint32_t count;
  std::uint32_t position;  ///< Of its first line in the gathered x: a multiple of 8.
};

/// What the kernel `sort` leaves in scratch memory.
struct Routes {
  std::uint32_t* tile_count;  ///< Null where the lines are not sorted.
  Tile* tiles;
  std::uint32_t* order;
};

struct Product {
  Array d{}, x{}, c{}, bias{}, experts{};
  Array weights{};  ///< The inner axis counts groups, or the rows of plain weights.
  Routes routes{};
  float alpha{}, beta{};
  Activation activation{};
  std::uint32_t format{};
  bool is_f16{};          ///< What is multiplied is f16, and not bf16.
  bool has_near_quads{};  ///< D has quads, all within 2^35 bytes.
  std::uint32_t n{}, k{}, matrices{}, lines{};
  std::uint32_t chunk_depth{}, chunk_size{}, chunks{};
  std::uint32_t group_size{};  ///< In bytes.
  /// x is read in *runs* of 32 bytes: so many in a line, and 2 to this power in a step.
  std::uint32_t runs{}, run_shift{};
  SmallDivisor inner{};
  std::uint32_t tile_lines{};
  /// These two are for lines that are not sorted. For the others, the count is a limit.
  SmallDivisor tiles_per_outer{};
  std::uint32_t tile_count{};
};

constexpr unsigned sort_units = 1024;

/// Shared memory holds barriers, each plane's ring of chunks, the cube's slice of x, and the sums.
struct FewRowsArguments {
  Product product{};
  SmallDivisor groups{};         ///< Of one matrix.
  std::uint32_t round_groups{};  ///< The most that there is room for the sums of.
  SmallDivisor slices{}, slice_chunks{}, slice_runs{}, planes{};
  SmallDivisor clusters{};
  std::uint32_t stages{};
  std::uint32_t x_offset{}, x_pitch{}, sums_offset{};
  std::uint32_t chunks_ahead{};  ///< Those that a plane has on their way into the L2 cache.
  bool defers_next{};            ///< The next kernel may start only near the end of this one.
};

constexpr unsigned max_few_rows_planes = 16, max_few_rows_stages = 8;
constexpr unsigned few_rows_barriers_size = max_few_rows_planes * max_few_rows_stages * 8;

}  // namespace cubedock::gpu::quantized
