// A block advances along K in stages of tile_k. A stage packs B into panels, which stay in the
// second-level cache. Then each strip of A is packed into the first level and meets every panel.
#include "cpu/matmul/tiled_block.hpp"

#include "cpu/workers.hpp"

#include <algorithm>
#include <cstring>

namespace cubedock::cpu {
namespace {

class TiledBlock {
 public:
  explicit TiledBlock(const Block& block)
      : block_(block),
        routines_(block.routines),
        rows_(block.region.rows),
        columns_(block.region.columns),
        tile_k_(std::min(block.schedule.tile_k, block.depth)),
        strip_(strip_rows(block.schedule.buffering)),
        group_(block.a.row_stride == 1 ? TiledWorkspace::transposed_rows : strip_),
        panels_(divide_up(columns_, routines_.panel_width)),
        layout_(routines_, rows_, columns_, tile_k_),
        packed_a_{block.workspace, routines_.sum_size, Partition::row_stride},
        sums_{block.workspace + layout_.sums_offset, routines_.sum_size, layout_.sums_stride},
        output_(block.epilogue.d.from(block.region.row, block.region.column, block.region.batch)),
        stores_directly_(block.epilogue.only_stores() && output_.column_stride == 1 &&
                         output_.element_size == routines_.sum_size) {}

  void run() {
    for (k_ = 0; k_ < block_.depth; k_ += tile_k_) {
      partition_.depth = depth_at(k_);
      pack_b();
      prefetch_next_b();
      for (std::uint64_t first = 0; first < rows_; first += group_) {
        const std::uint64_t rows = std::min(group_, rows_ - first);
        pack_a(first, rows);
        prefetch_next_a(first + rows);
        for (std::uint64_t row = 0; row < rows; row += strip_) {
          partition_.a = packed_a_.from(row, 0).data;
          multiply_strip(first + row, std::min(strip_, rows - row));
        }
      }
    }
  }

 private:
  [[nodiscard]] std::uint64_t depth_at(std::uint64_t k) const {
    return std::min(tile_k_, block_.depth - k);
  }

  [[nodiscard]] bool is_last_stage() const { return k_ + tile_k_ >= block_.depth; }

  [[nodiscard]] View panel(std::uint64_t index) const {
    return {block_.workspace + layout_.b_offset + index * layout_.panel_size, routines_.sum_size,
            routines_.panel_width};
  }

  /// B is read in the order of its memory: a few whole rows at a time, or whole columns.
  void pack_b() const {
    const std::uint64_t depth = partition_.depth, width = routines_.panel_width;
    const std::uint64_t step = block_.b.column_stride == 1 && panels_ > 1 ? 8 : depth;
    for (std::uint64_t k = 0; k < depth; k += step) {
      for (std::uint64_t index = 0; index < panels_; ++index) {
        routines_.pack(block_.b.from(k_ + k, index * width), std::min(step, depth - k),
                       std::min(width, columns_ - index * width), panel(index).from(k, 0));
      }
    }
  }

  void pack_a(std::uint64_t first, std::uint64_t rows) const {
    routines_.pack(block_.a.from(first, k_), rows, partition_.depth, packed_a_);
    // Rows go in pairs. Leftover bits could be subnormal numbers, which are slow to multiply.
    if (rows % 2 != 0) {
      std::memset(packed_a_.from(rows, 0).data, 0, partition_.depth * routines_.sum_size);
    }
  }

  [[nodiscard]] std::uint64_t prefetch_steps(std::uint64_t rows) const {
    return divide_up(rows, strip_) * panels_ *
           divide_up(partition_.depth, Partition::depth_per_prefetch);
  }

  void prefetch_next_a(std::uint64_t row) {
    const std::uint64_t k = row < rows_ ? k_ : k_ + tile_k_;
    if (k >= block_.depth) return;
    if (row == rows_) row = 0;
    partition_.next_a = {block_.a.from(row, k), std::min(group_, rows_ - row), depth_at(k),
                         prefetch_steps(group_)};
  }

  /// Only where the next stage fits in the cache beside this one.
  void prefetch_next_b() {
    if (is_last_stage() || 3 * panels_ * layout_.panel_size > block_.processor.core_cache_size) {
      return;
    }
    const std::uint64_t k = k_ + tile_k_;
    partition_.next_b = {block_.b.from(k, 0), depth_at(k), columns_, prefetch_steps(rows_)};
  }

  void multiply_strip(std::uint64_t row, std::uint64_t rows) {
    const std::uint64_t width = routines_.panel_width, lanes = routines_.lanes;
    const auto& multiply =
        routines_.multiply[static_cast<std::size_t>(block_.schedule.buffering)][(rows - 1) / 2];
    // With one stage no sum outlives its strip, so every strip uses the same rows.
    const View sums = sums_.from(tile_k_ == block_.depth ? 0 : row, 0);
    const bool direct = stores_directly_ && is_last_stage() && rows % 2 == 0;

    std::uint64_t stored = 0;
    for (std::uint64_t index = 0; index < panels_; ++index) {
      const std::uint64_t column = index * width;
      const std::uint64_t vectors = divide_up(std::min(width, columns_ - column), lanes);
      partition_.b = panel(index).data;
      partition_.earlier = k_ == 0 ? View{} : sums.from(0, column);
      if (direct && column + vectors * lanes <= columns_) {
        partition_.result = output_.from(row, column);
        stored = column + vectors * lanes;
      } else {
        partition_.result = sums.from(0, column);
      }
      multiply[vectors - 1](partition_);
    }

    if (!is_last_stage() || stored == columns_) return;
    const Region& whole = block_.region;
    routines_.finish(block_.epilogue,
                     {whole.batch, whole.row + row, whole.column + stored, rows, columns_ - stored},
                     sums.from(0, stored));
  }

  const Block& block_;
  const Routines& routines_;
  const std::uint64_t rows_, columns_, tile_k_;
  const std::uint64_t strip_, group_;  ///< Rows of A that are multiplied, and packed, together.
  const std::uint64_t panels_;
  const TiledWorkspace layout_;
  const View packed_a_, sums_, output_;
  const bool stores_directly_;  ///< Whether sums can go from registers straight to D.
  std::uint64_t k_ = 0;
  Partition partition_;
};

}  // namespace

TiledWorkspace::TiledWorkspace(const Routines& routines, std::uint64_t rows, std::uint64_t columns,
                               std::uint64_t tile_k)
    : panel_size((tile_k + 1) * routines.panel_width * routines.sum_size),
      sums_stride(round_up(columns, routines.lanes) + cache_line / routines.sum_size),
      b_offset(transposed_rows * Partition::row_stride * routines.sum_size),
      sums_offset(b_offset + divide_up(columns, routines.panel_width) * panel_size),
      size(sums_offset + round_up(rows, 2) * sums_stride * routines.sum_size) {}

void compute_tiled_block(const Block& block) { TiledBlock{block}.run(); }

}  // namespace cubedock::cpu
