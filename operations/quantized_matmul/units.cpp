// The product for few lines, and for any number on a device without matrix units. A unit has one
// row of the weights, so its plane reads repacked ones as one stream, and agrees on x.
#include "operations/quantized_matmul/operands.hpp"

namespace cubedock::operations::quantized_matmul {
namespace {

/// For a block whose strips lie all over it. A processor foresees only addresses that rise.
void load_in_order(const detail::quantized::Block& block) {
  using namespace detail::quantized;
  for (int index = 0; index < info_of(block.format()).body_size / piece_size; ++index) {
    static_cast<void>(block.piece(index));
  }
}

class UnitSums {
 public:
  UnitSums(const Operands& operands, const Array& rounded, const Index& matrix, const Index& column)
      : in_(operands), rounded_(rounded), matrix_(matrix), column_(column) {
    for (int i = 0; i < in_.tiling.rows; ++i) {
      lines_.push_back(in_.line(i));
      sums.emplace_back(0.0F);
    }
  }

  /// The values of k in a turn.
  [[nodiscard]] int step() const {
    return in_.is_quantized() ? in_.tiling.blocks * in_.arrangement.info().values
                              : in_.tiling.width;
  }

  void add_turn(const Index& turn) {
    if (!in_.is_quantized()) {
      return add_run(elements_of(in_.plain_weights(matrix_, column_, turn * step())),
                     turn * step());
    }
    const int strips = in_.arrangement.info().strips();
    for (int i = 0; i < in_.tiling.blocks; ++i) {
      const Index number = turn * in_.tiling.blocks + i;
      const detail::quantized::Block block = in_.block(matrix_, column_, number);
      if (block.format() == BlockFormat::Q6_K) load_in_order(block);
      for (int j = 0; j < strips; ++j) {
        const detail::quantized::Strip strip = decode(block, j);
        is_present(rounded_) ? add_codes(strip, number * strips + j)
                             : add_values(strip, number * strips + j);
      }
    }
  }

  std::vector<lang::Variable<float>> sums;

 private:
  void add_run(const std::vector<Real>& weights, const Index& first) {
    for (std::size_t row = 0; row < lines_.size(); ++row) {
      const Real inputs = in_.inputs(lines_[row], first);
      sums[row] += dot(inputs, weights);
    }
  }

  /// A few at a time, to spare registers.
  void add_values(const detail::quantized::Strip& strip, const Index& number) {
    using detail::quantized::strip_size;
    for (int i = 0; i < strip_size; i += in_.tiling.width) {
      add_run(strip.values(i, in_.tiling.width), number * strip_size + i);
    }
  }

  /// The codes are multiplied as they are, and x's sums account for the zero and the offset.
  void add_codes(const detail::quantized::Strip& strip, const Index& number) {
    const int pieces = static_cast<int>(strip.scales.size()), length = 8 / pieces;
    for (std::size_t row = 0; row < lines_.size(); ++row) {
      const auto words = [&](int first, int count, DType dtype) {
        const Line& line = lines_[row];
        const Index at = number * rounded_strip_size + first;
        return bit_cast(rounded_.vector(count, line.outer, line.inner, at), dtype);
      };
      const Real codes = words(0, 8, DType::I32), reals = words(8, 4, DType::F32);
      for (int piece = 0; piece < pieces; ++piece) {
        lang::Value<> whole = lang::cast(0, DType::I32);
        for (int i = piece * length; i < (piece + 1) * length; ++i) {
          whole = packed_dot(strip.codes[i], codes.element(i), whole);
        }
        const Real& scale = strip.scales[piece];
        const Real base = strip.offset ? *strip.offset : -strip.zero * scale;
        sums[row] += fma(cast(whole, DType::F32), scale * reals.element(0),
                         base * reals.element(pieces == 1 ? 3 : 1 + piece));
      }
    }
  }

  const Operands& in_;
  const Array& rounded_;
  Index matrix_, column_;
  std::vector<Line> lines_;
};

}  // namespace

void multiply_in_units(const Operands& operands, const Array& rounded) {
  const Tiling& tiling = operands.tiling;
  const Index unit = lang::unit_pos(), left = lang::cube_pos(1) * tiling.columns;
  const Index own = tiling.is_along_k ? unit / tiling.parts : unit % tiling.columns;
  const Index part = tiling.is_along_k ? unit % tiling.parts : unit / tiling.columns;
  const Line top = operands.line(0);
  lang::when(!top.exists, [] { lang::leave(); });
  const Matrix matrix = operands.matrix_of(top);

  UnitSums sums{operands, rounded, matrix.number, left + own};
  lang::when(matrix.exists && left + own < operands.d.shape(2), [&] {
    lang::for_range(part, operands.k() / sums.step(), tiling.parts,
                    [&](const Index& turn) { sums.add_turn(turn); });
  });

  const Array meeting = lang::shared<float>({tiling.parts, tiling.rows, tiling.columns});
  for (int row = 0; row < tiling.rows; ++row) meeting(part, row, own) = sums.sums[row];
  lang::barrier();
  lang::for_range(unit, tiling.rows * tiling.columns, lang::cube_size(), [&](const Index& at) {
    const Index row = at / tiling.columns, column = at % tiling.columns;
    Real sum = meeting(0, row, column);
    for (int other = 1; other < tiling.parts; ++other) sum += meeting(other, row, column);
    const Line line = operands.line(row);
    lang::when(line.exists && left + column < operands.d.shape(2),
               [&] { operands.finish(line, matrix, left + column, sum); });
  });
}

}  // namespace cubedock::operations::quantized_matmul
