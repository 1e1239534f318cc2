#include "operations/quantized_matmul/operands.hpp"

#include "lang/maths/activations.hpp"
#include "lang/trace/indexing.hpp"

namespace cubedock::operations::quantized_matmul {

using detail::quantized::strip_size;

std::vector<Real> elements_of(const Real& vector) {
  std::vector<Real> elements;
  for (std::size_t i = 0; i < vector.width(); ++i) elements.push_back(vector.element(i));
  return elements;
}

Real dot(const Real& inputs, const std::vector<Real>& weights, int first) {
  Real sum = inputs.element(0) * weights[first];
  for (std::size_t i = 1; i < inputs.width(); ++i) {
    sum = fma(inputs.element(i), weights[first + i], sum);
  }
  return sum;
}

Line Operands::line(const Index& i) const {
  if (!is_present(order)) {
    const Index inner = lang::cube_pos(0) * tiling.rows + i;
    return {lang::cube_pos(2), lang::as_offset(minimum(inner, d.shape(1) - 1)), inner < d.shape(1)};
  }
  const Index found = cast(order(lang::cube_pos(0), i), DType::I64);
  const Index flat = lang::as_offset(maximum(found, 0));
  return {lang::as_offset(flat / d.shape(1)), lang::as_offset(flat % d.shape(1)), found >= 0};
}

Matrix Operands::matrix_of(const Line& line) const {
  if (!is_present(experts)) return {line.outer, lang::Value<>{true}};
  const Index id = cast(experts(line.outer, line.inner), DType::I64);
  const lang::Value<> exists = id >= 0 && id < bodies.shape(0);
  return {lang::as_offset(select(exists, id, 0)), exists};
}

detail::quantized::Block Operands::block(const Index& matrix, const Index& column,
                                         const Index& number) const {
  return {arrangement, bodies, heads, {matrix}, column, number};
}

detail::quantized::Strip Operands::strip(const Index& matrix, const Index& column,
                                         const Index& number) const {
  const int strips = arrangement.info().strips();
  return decode(block(matrix, column, number / strips), number % strips);
}

Real Operands::inputs(const Line& line, const Index& first) const {
  return cast(x.vector(tiling.width, line.outer, line.inner, first), DType::F32);
}

Real Operands::plain_weights(const Index& matrix, const Index& column, const Index& first) const {
  return cast(bodies.vector(tiling.width, matrix, column, first), DType::F32);
}

Real Operands::exact_sum(const Line& line, const Index& matrix, const Index& column) const {
  lang::Variable<float> sum = 0;
  const int step = is_quantized() ? strip_size : tiling.width;
  lang::for_range(k() / step, [&](const Index& turn) {
    const std::vector<Real> weights = is_quantized()
                                          ? strip(matrix, column, turn).values()
                                          : elements_of(plain_weights(matrix, column, turn * step));
    for (int i = 0; i < step; i += tiling.width)
      sum += dot(inputs(line, turn * step + i), weights, i);
  });
  return sum;
}

void Operands::finish(const Line& line, const Matrix& matrix, const Index& column,
                      const Real& sum) const {
  lang::Variable<float> result = 0;
  lang::when(matrix.exists, [&] {
    lang::Variable<float> total = sum;
    // So no rounding can make a product overflow, and infinities go as they do without it.
    if (tiling.rounds) {
      lang::when(!isfinite(sum), [&] { total = exact_sum(line, matrix.number, column); });
    }
    Real y = select(alpha == 0, 0, alpha * total);
    if (is_present(c)) y += beta * cast(c(line.outer, line.inner, column), DType::F32);
    if (is_present(bias)) {
      const Index inner = is_present(experts) ? Index{0} : line.inner;
      y += cast(bias(matrix.number, inner, column), DType::F32);
    }
    result = lang::maths::activate(activation, y);
  });
  d(line.outer, line.inner, column) = result;
}

}  // namespace cubedock::operations::quantized_matmul
