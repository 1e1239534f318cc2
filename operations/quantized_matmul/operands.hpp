// What the kernels share: finding a cube's lines, reading the weights, and finishing a sum.
//
// They run without bounds checks, so each index here is in range by construction.
#pragma once

#include "quantized/decode.hpp"

#include <cubedock/lang.hpp>

namespace cubedock::operations::quantized_matmul {

using lang::Index;
using Array = lang::Tensor<>;
using Real = lang::Value<>;

/// A strip of x that is rounded to int8 has so many words: eight of codes, the scale, and the sums
/// of the first half, the second half and the whole.
inline constexpr int rounded_strip_size = 12;

/// How a launch is cut up. The kernels say what the fields mean to them.
struct Tiling {
  std::uint8_t rows = 1;     ///< The lines of a cube.
  std::uint8_t columns = 1;  ///< Its columns of D, which are rows of the weights.
  std::uint8_t parts = 1;    ///< Of k, which are summed apart.
  std::uint8_t width = 1;    ///< The values of x, or of plain weights, in one access.
  std::uint8_t blocks = 1;   ///< Those that a unit loads at once.
  bool is_along_k = false;   ///< Neighbouring units have neighbouring parts, and not columns.
  bool is_f16 = false;       ///< The matrix units multiply f16, and not bf16.
  bool rounds = false;       ///< A sum may then overflow where the exact one does not.
};

struct Line {
  Index outer, inner;
  lang::Value<> exists;  ///< Where it does not, the indices are those of one that does.
};

/// The weights that a line is multiplied by.
struct Matrix {
  Index number;
  lang::Value<> exists;
};

/// One that is absent has rank 1.
[[nodiscard]] inline bool is_present(const Array& array) { return array.rank() > 1; }

struct Operands {
  [[nodiscard]] bool is_quantized() const { return is_present(heads); }
  [[nodiscard]] Index k() const { return x.shape(2); }

  /// Line i of the cube. Its first axis counts tiles of lines, and its third their outer indices.
  [[nodiscard]] Line line(const Index& i) const;
  [[nodiscard]] Matrix matrix_of(const Line& line) const;

  [[nodiscard]] detail::quantized::Block block(const Index& matrix, const Index& column,
                                               const Index& number) const;
  /// The strip of that number in a whole row of the weights.
  [[nodiscard]] detail::quantized::Strip strip(const Index& matrix, const Index& column,
                                               const Index& number) const;
  /// As f32: `tiling.width` values of x, or of plain weights.
  [[nodiscard]] Real inputs(const Line& line, const Index& first) const;
  [[nodiscard]] Real plain_weights(const Index& matrix, const Index& column,
                                   const Index& first) const;

  /// Applies the rest of the formula, and stores the result.
  void finish(const Line& line, const Matrix& matrix, const Index& column, const Real& sum) const;

  const Array &d, &c, &bias, &x, &bodies, &heads, &experts;
  const Array& order;  ///< [tiles, rows]: the lines sorted by expert, with -1 between experts.
  const Real &alpha, &beta;
  Activation activation;
  detail::quantized::Arrangement arrangement;
  Tiling tiling;

 private:
  [[nodiscard]] Real exact_sum(const Line& line, const Index& matrix, const Index& column) const;
};

/// The sum of the products of `tiling.width` inputs, and of as many weights from `first` on.
[[nodiscard]] Real dot(const Real& inputs, const std::vector<Real>& weights, int first = 0);
[[nodiscard]] std::vector<Real> elements_of(const Real& vector);

/// Each unit sums a part of k for one column and all the cube's lines. With `rounded`, in int8.
void multiply_in_units(const Operands& operands, const Array& rounded);
/// Through shared memory, on the matrix units. With several parts, the sums go to `partial`.
void multiply_in_tiles(const Operands& operands, const Array& partial);
void add_parts(const Operands& operands, const Array& partial);

/// The values of k in one turn of `multiply_in_tiles`.
[[nodiscard]] constexpr int tile_depth(int plane_size) { return std::max(64, 2 * plane_size); }

}  // namespace cubedock::operations::quantized_matmul
