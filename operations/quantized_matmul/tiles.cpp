// The product for many lines. A cube expands a stretch of its weights into shared memory, where the
// matrix units multiply it by all the cube's lines.
#include "lang/trace/indexing.hpp"
#include "operations/quantized_matmul/operands.hpp"

namespace cubedock::operations::quantized_matmul {
namespace {

using detail::quantized::strip_size;
using lang::tile_size;

int known(const Index& index) {
  return static_cast<int>(std::get<std::int64_t>(index.constant().value()));
}

/// Both factors in shared memory, with the axes row and k.
class Stretch {
 public:
  Stretch(const Operands& operands, const Index& matrix, const Index& left)
      : inputs(declare(operands.tiling, operands.tiling.rows)),
        weights(declare(operands.tiling, operands.tiling.columns)),
        in_(operands),
        matrix_(matrix),
        left_(left) {
    for_each_run(in_.tiling.rows,
                 [&](const Index& row, const Index&) { lines_.push_back(in_.line(row)); });
  }

  /// Loads the stretch from `first` on, and gives what stores it. Work in between hides the wait.
  [[nodiscard]] std::vector<lang::Body> fetch(const Index& first) const {
    std::vector<lang::Body> stores;
    const int width = in_.tiling.width;
    // Past the end of k, x is zero and the weights are those of its start.
    const auto inside = [&](const Index& at) {
      return lang::as_offset(select(at < in_.k(), at, 0));
    };
    for_each_run(in_.tiling.rows, [&](const Index& row, const Index& at) {
      const Line& line = lines_[stores.size()];
      const Real found = in_.x.vector(width, line.outer, line.inner, inside(first + at));
      stores.emplace_back([=, this] {
        lang::when(
            first + at < in_.k(), [&] { inputs.vector(width, row, at) = found; },
            [&] { inputs.vector(width, row, at) = 0; });
      });
    });
    if (!in_.is_quantized()) {
      for_each_run(in_.tiling.columns, [&](const Index& row, const Index& at) {
        const Real found = in_.bodies.vector(width, matrix_, column(row), inside(first + at));
        stores.emplace_back([=, this] { weights.vector(width, row, at) = found; });
      });
      return stores;
    }
    const int strips = in_.arrangement.info().strips();
    for (int job = 0; job < in_.tiling.columns * depth / strip_size; job += units_) {
      const Index own = job + lang::unit_pos();
      const Index row = own % in_.tiling.columns, at = own / in_.tiling.columns * strip_size;
      const Index number = inside(first + at) / strip_size, within = number % strips;
      detail::quantized::Block block = in_.block(matrix_, column(row), number / strips);
      block.load_ahead([&] { static_cast<void>(decode(block, within)); });
      stores.emplace_back([=, this] {
        const detail::quantized::Strip strip = decode(block, within);
        for (int i = 0; i < strip_size; i += width) {
          const std::vector<Real> values = strip.values(i, width);
          weights.vector(width, row, at + i) =
              lang::vector(std::vector<lang::Operand>(values.begin(), values.end()));
        }
      });
    }
    return stores;
  }

  const int depth = tile_depth(known(lang::plane_size()));
  const Array inputs, weights;

 private:
  /// The padding keeps the rows of a tile in different banks.
  [[nodiscard]] Array declare(const Tiling& tiling, int rows) const {
    return lang::shared(tiling.is_f16 ? DType::F16 : DType::BF16, {rows, depth + 8});
  }

  [[nodiscard]] Index column(const Index& row) const {
    return lang::as_offset(minimum(left_ + row, in_.d.shape(2) - 1));
  }

  /// The unit's runs of so many rows. Where there are too few, units share them.
  template <class Visit>
  void for_each_run(int rows, const Visit& visit) const {
    const int per_row = depth / in_.tiling.width, count = rows * per_row;
    for (int first = 0; first < count; first += units_) {
      const Index run = (first + lang::unit_pos()) % count;
      visit(run / per_row, run % per_row * in_.tiling.width);
    }
  }

  const Operands& in_;
  Index matrix_, left_;
  int units_ = known(lang::cube_size());
  std::vector<Line> lines_;
};

}  // namespace

/// There is a plane for each 16 columns. With two tiles of lines or more, a plane has half the
/// lines and 32 columns instead.
void multiply_in_tiles(const Operands& operands, const Array& partial) {
  const Tiling& tiling = operands.tiling;
  const int across = tiling.rows > tile_size ? 2 : 1, down = tiling.rows / tile_size / across;
  const Index first_row = lang::plane_pos() % across * (down * tile_size);
  const Index first_column = lang::plane_pos() / across * (across * tile_size);
  const Index part = lang::cube_pos(1) % tiling.parts;
  const Index left = lang::cube_pos(1) / tiling.parts * tiling.columns;
  const Line top = operands.line(0);
  lang::when(!top.exists, [] { lang::leave(); });
  const Matrix matrix = operands.matrix_of(top);

  const Stretch stretch{operands, matrix.number, left};
  std::vector<lang::Tile> sums(static_cast<std::size_t>(down * across));
  const auto multiply = [&] {
    for (int k = 0; k < stretch.depth; k += tile_size) {
      std::vector<lang::Tile> right;
      for (int j = 0; j < across; ++j) {
        right.push_back({stretch.weights.transposed(), {k, first_column + j * tile_size}});
      }
      for (int i = 0; i < down; ++i) {
        const lang::Tile lines{stretch.inputs, {first_row + i * tile_size, k}};
        for (int j = 0; j < across; ++j) sums[i * across + j].add_product(lines, right[j]);
      }
    }
  };
  // A turn fetches one stretch and multiplies the one before. The two conditions also keep a
  // compiler from moving the loads down, or their first uses up.
  const int step = tiling.parts * stretch.depth;
  const Index begin = part * stretch.depth;
  const Index end = select(matrix.exists && begin < operands.k(), operands.k() + step, 0);
  lang::for_range(begin, end, step, [&](const Index& first) {
    const std::vector<lang::Body> stores = stretch.fetch(first);
    lang::when(first != begin, multiply);
    lang::barrier();
    lang::when(first < operands.k(), [&] {
      for (const lang::Body& store : stores) store();
    });
    lang::barrier();
  });

  // Only memory can tell which element of a tile is which.
  const int lanes = known(lang::plane_size());
  const Array passage = lang::shared<float>({tiling.columns / tile_size, tile_size, tile_size});
  // A loop that is not unrolled has one copy of the code that finishes.
  lang::Variable<std::int64_t> next = 0;
  lang::loop_while(
      [&] { return next < down * across; },
      [&] {
        const Index tile = lang::as_offset(next);
        next += 1;
        for (int i = 0; i < down * across; ++i) {
          lang::when(tile == i, [&] { sums[i].store(passage, {lang::plane_pos(), 0, 0}); });
        }
        lang::plane_barrier();
        lang::for_range(lang::lane_pos(), tile_size * tile_size, lanes, [&](const Index& at) {
          const Line line = operands.line(first_row + tile / across * tile_size + at / tile_size);
          const Index column = left + first_column + tile % across * tile_size + at % tile_size;
          const Real sum = passage(lang::plane_pos(), at / tile_size, at % tile_size);
          lang::when(line.exists && column < operands.d.shape(2), [&] {
            if (tiling.parts == 1) return operands.finish(line, matrix, column, sum);
            partial(part, line.outer, line.inner, column) = sum;
          });
        });
        lang::plane_barrier();
      });
}

void add_parts(const Operands& operands, const Array& partial) {
  lang::when(lang::absolute_pos() < operands.d.size(), [&] {
    const std::vector<Index> at = lang::unravel(lang::absolute_pos(), operands.d);
    Real sum = partial(0, at[0], at[1], at[2]);
    for (int part = 1; part < operands.tiling.parts; ++part)
      sum += partial(part, at[0], at[1], at[2]);
    const Line line{at[0], at[1], lang::Value<>{true}};
    operands.finish(line, operands.matrix_of(line), at[2], sum);
  });
}

}  // namespace cubedock::operations::quantized_matmul
