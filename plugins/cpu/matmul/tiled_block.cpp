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
  explicit TiledBlock(const Block& block) : block_(block) {}

  void run() {
    for (matrix_ = 0; matrix_ < block_.matrices; ++matrix_) {
      for (k_ = 0; k_ < block_.depth; k_ += tile_k_) run_stage();
    }
  }

 private:
  void run_stage() {
    partition_.depth = depth_at(k_);
    pack_b();
    prefetch_next_b();
    for (std::uint64_t first = 0; first < rows_; first += group_) {
      const std::uint64_t rows = std::min(group_, rows_ - first);
      const View a = prepare_a(first, rows);
      prefetch_next_a(first + rows);
      for (std::uint64_t row = 0; row < rows; row += strip_) {
        partition_.a = a.from(row, 0);
        multiply_strip(first + row, std::min(strip_, rows - row));
      }
    }
  }

  [[nodiscard]] std::uint64_t depth_at(std::uint64_t k) const {
    return std::min(tile_k_, block_.depth - k);
  }

  [[nodiscard]] bool is_last_stage() const { return k_ + tile_k_ >= block_.depth; }

  [[nodiscard]] bool is_ready(const View& operand) const {
    return operand.column_stride == 1 && operand.element_size == routines_.sum_size;
  }

  [[nodiscard]] View panel(std::uint64_t index) const {
    if (index < panels_in_place_) return block_.b.from(k_, index * width_, matrix_);
    return {block_.workspace + layout_.b_offset + index * layout_.panel_size, routines_.sum_size,
            width_};
  }

  /// B is read in the order of its memory: a few whole rows at a time, or whole columns.
  void pack_b() const {
    const std::uint64_t depth = partition_.depth;
    const std::uint64_t step =
        block_.b.column_stride == 1 && panels_ > panels_in_place_ + 1 ? 8 : depth;
    for (std::uint64_t k = 0; k < depth; k += step) {
      for (std::uint64_t index = panels_in_place_; index < panels_; ++index) {
        routines_.pack(block_.b.from(k_ + k, index * width_, matrix_), std::min(step, depth - k),
                       std::min(width_, columns_ - index * width_), panel(index).from(k, 0));
      }
    }
  }

  [[nodiscard]] View prepare_a(std::uint64_t first, std::uint64_t rows) const {
    const View source = block_.a.from(first, k_, matrix_);
    const bool paired = rows % 2 == 0;
    if (paired && is_ready(source) && panels_ <= max_panels_with_a_in_place) return source;

    const View packed{block_.workspace, routines_.sum_size, TiledWorkspace::a_stride};
    routines_.pack(source, rows, partition_.depth, packed);
    // Leftover bits in the spare row could be subnormal numbers, which are slow to multiply.
    if (!paired) std::memset(packed.from(rows, 0).data, 0, partition_.depth * packed.element_size);
    return packed;
  }

  [[nodiscard]] std::uint64_t prefetch_steps(std::uint64_t rows) const {
    return divide_up(rows, strip_) * panels_ *
           divide_up(partition_.depth, Partition::depth_per_prefetch);
  }

  void prefetch_next_a(std::uint64_t row) {
    const std::uint64_t k = row < rows_ ? k_ : k_ + tile_k_;
    if (k >= block_.depth || rows_ * tile_k_ < min_elements_to_prefetch) return;
    if (row == rows_) row = 0;
    partition_.next_a = {block_.a.from(row, k, matrix_), std::min(group_, rows_ - row), depth_at(k),
                         prefetch_steps(group_)};
  }

  /// Only where the next stage fits in the cache beside this one.
  void prefetch_next_b() {
    if (is_last_stage() || 3 * panels_ * layout_.panel_size > block_.processor.core_cache_size) {
      return;
    }
    const std::uint64_t k = k_ + tile_k_;
    partition_.next_b = {block_.b.from(k, 0, matrix_), depth_at(k), columns_,
                         prefetch_steps(rows_)};
  }

  void multiply_strip(std::uint64_t row, std::uint64_t rows) {
    const auto& multiply =
        routines_.multiply[static_cast<std::size_t>(block_.schedule.buffering)][(rows - 1) / 2];
    const Region& whole = block_.region;
    const View output =
        block_.epilogue.d.from(whole.row + row, whole.column, whole.batch + matrix_);
    // With one stage no sum outlives its strip, so every strip uses the same rows.
    const View sums = sums_.from(tile_k_ == block_.depth ? 0 : row, 0);
    const std::uint64_t stored = is_last_stage() && rows % 2 == 0 ? direct_columns_ : 0;

    for (std::uint64_t index = 0; index < panels_; ++index) {
      const std::uint64_t column = index * width_;
      partition_.b = panel(index);
      partition_.earlier = k_ == 0 ? View{} : sums.from(0, column);
      partition_.result = (column < stored ? output : sums).from(0, column);
      multiply[(index + 1 < panels_ ? panel_vectors_ : last_panel_vectors_) - 1](partition_);
    }

    if (!is_last_stage() || stored == columns_) return;
    routines_.finish(
        block_.epilogue,
        {whole.batch + matrix_, whole.row + row, whole.column + stored, rows, columns_ - stored},
        sums.from(0, stored));
  }

  static constexpr std::uint64_t min_elements_to_prefetch = 2048;

  const Block& block_;
  const Routines& routines_ = block_.routines;
  const std::uint64_t rows_ = block_.region.rows, columns_ = block_.region.columns;
  const std::uint64_t tile_k_ = std::min(block_.schedule.tile_k, block_.depth);
  const TiledWorkspace layout_{routines_, rows_, columns_, tile_k_};
  const View sums_{block_.workspace + layout_.sums_offset, routines_.sum_size, layout_.sums_stride};

  /// Rows of A that are multiplied together, and that are packed together.
  const std::uint64_t strip_ = strip_rows(block_.schedule.buffering);
  const std::uint64_t group_ = block_.a.row_stride == 1 ? TiledWorkspace::transposed_rows : strip_;

  const std::uint64_t width_ = routines_.panel_width;
  const std::uint64_t panels_ = divide_up(columns_, width_);
  const std::uint64_t panel_vectors_ = width_ / routines_.lanes;
  const std::uint64_t last_panel_vectors_ =
      divide_up(columns_ - (panels_ - 1) * width_, routines_.lanes);

  /// Memory other than the workspace is touched only by panels that end on a whole vector.
  const std::uint64_t whole_panels_ = columns_ % routines_.lanes == 0 ? panels_ : panels_ - 1;
  /// A deep stage of rows that lie far apart would evict itself between strips.
  const std::uint64_t panels_in_place_ =
      is_ready(block_.b) && rows_ <= max_rows_with_b_in_place &&
              tile_k_ * std::min<std::uint64_t>(block_.b.row_stride, 1024) <= 32 * 1024
          ? whole_panels_
          : 0;
  /// Columns whose sums go from registers straight to D.
  const std::uint64_t direct_columns_ = block_.epilogue.only_stores() && is_ready(block_.epilogue.d)
                                            ? std::min(columns_, whole_panels_* width_)
                                            : 0;

  std::uint64_t matrix_ = 0, k_ = 0;
  Partition partition_;
};

}  // namespace

TiledWorkspace::TiledWorkspace(const Routines& routines, std::uint64_t rows, std::uint64_t columns,
                               std::uint64_t tile_k)
    : panel_size((tile_k + 1) * routines.panel_width * routines.sum_size),
      sums_stride(round_up(columns, routines.lanes) + cache_line / routines.sum_size),
      b_offset(transposed_rows * a_stride * routines.sum_size),
      sums_offset(b_offset + divide_up(columns, routines.panel_width) * panel_size),
      size(sums_offset + round_up(rows, 2) * sums_stride * routines.sum_size) {}

void compute_tiled_block(const Block& block) { TiledBlock{block}.run(); }

}  // namespace cubedock::cpu
