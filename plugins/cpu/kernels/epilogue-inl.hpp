// From sums to the output. Included by routines.cpp, once for each instruction set.

namespace cubedock::cpu::HWY_NAMESPACE {

/// The exponential never sees a positive argument, so it cannot overflow.
template <class T>
HWY_INLINE Vector<T> sigmoid(Vector<T> x) {
  const Tag<T> d;
  const Vector<T> one = hn::Set(d, 1);
  const Vector<T> small = hn::CallExp(d, hn::Neg(hn::Abs(x)));
  return hn::Div(hn::IfThenElse(hn::Lt(x, hn::Zero(d)), small, one), hn::Add(one, small));
}

/// The standard normal distribution function, within 1e-7: Abramowitz and Stegun's 26.2.17.
HWY_INLINE Vector<float> normal_cdf(Vector<float> x) {
  const Tag<float> d;
  const Vector<float> one = hn::Set(d, 1);
  const Vector<float> t = hn::Div(one, hn::MulAdd(hn::Abs(x), hn::Set(d, 0.2316419F), one));
  Vector<float> series = hn::Zero(d);
  for (const float term : {1.330274429F, -1.821255978F, 1.781477937F, -0.356563782F, 0.31938153F}) {
    series = hn::Mul(hn::Add(series, hn::Set(d, term)), t);
  }
  const Vector<float> density =
      hn::Mul(hn::CallExp(d, hn::Mul(hn::Mul(x, x), hn::Set(d, -0.5F))),
              hn::Set(d, std::numbers::inv_sqrtpi_v<float> / std::numbers::sqrt2_v<float>));
  const Vector<float> tail = hn::Mul(density, series);
  return hn::IfThenElse(hn::Lt(x, hn::Zero(d)), tail, hn::Sub(one, tail));
}

HWY_INLINE Vector<double> normal_cdf(Vector<double> x) {
  double values[lanes<double>];
  store<double>(x, values);
  for (double& value : values) value = std::erfc(-value / std::numbers::sqrt2) / 2;
  return load<double>(values);
}

template <class T>
HWY_INLINE Vector<T> activate(Activation activation, Vector<T> x) {
  const Tag<T> d;
  if (activation == Activation::Relu) return hn::IfThenZeroElse(hn::Lt(x, hn::Zero(d)), x);
  if constexpr (std::is_floating_point_v<T>) {
    if (activation == Activation::Gelu) return hn::Mul(x, normal_cdf(x));
    if (activation == Activation::Silu) return hn::Mul(x, sigmoid<T>(x));
    if (activation == Activation::GeluTanh) {
      // (1 + tanh(u)) / 2 is sigmoid(2u).
      constexpr T scale = 2 * std::numbers::sqrt2_v<T> * std::numbers::inv_sqrtpi_v<T>;
      const Vector<T> slope =
          hn::MulAdd(hn::Mul(x, x), hn::Set(d, scale * T{0.044715}), hn::Set(d, scale));
      return hn::Mul(x, sigmoid<T>(hn::Mul(x, slope)));
    }
  }
  return x;
}

/// Alpha or beta. Whole numbers wrap, as the sums do.
template <class Sum>
HWY_INLINE Vector<Sum> factor(double value) {
  if constexpr (std::is_integral_v<Sum>) {
    return hn::Set(Tag<Sum>{}, static_cast<Sum>(std::llround(std::fmod(value, 0x1p32))));
  } else {
    return hn::Set(Tag<Sum>{}, static_cast<Sum>(value));
  }
}

template <class T>
HWY_INLINE T* element(const View& view, std::size_t batch, std::size_t row, std::size_t column) {
  return view.as<T>() + batch * view.batch_stride + row * view.row_stride +
         column * view.column_stride;
}

template <class Sum, class Output>
void finish(const Epilogue& epilogue, const Region& region, const View& sums) {
  const Vector<Sum> alpha = factor<Sum>(epilogue.alpha), beta = factor<Sum>(epilogue.beta);
  const auto [batch, first_row, first_column, rows, columns] = region;
  for (std::size_t i = 0; i < rows; ++i) {
    for (std::size_t j = 0; j < columns; j += lanes<Sum>) {
      const std::size_t row = first_row + i, column = first_column + j;
      const std::size_t count = std::min(columns - j, lanes<Sum>);
      Vector<Sum> x = hn::Mul(alpha, load<Sum>(sums.as<Sum>() + i * sums.row_stride + j));
      for (const View* scale : {&epilogue.scale_a, &epilogue.scale_b}) {
        if (!scale->data) continue;
        const Sum* first = element<Sum>(*scale, batch, row, column);
        x = hn::Mul(x, load_strided<Sum>(first, scale->column_stride, count));
      }
      if (const View& c = epilogue.c; c.data) {
        const Output* first = element<Output>(c, batch, row, column);
        x = hn::MulAdd(beta, load_strided<Sum>(first, c.column_stride, count), x);
      }
      if (const View& bias = epilogue.bias; bias.data) {
        const Output* first = element<Output>(bias, batch, row, column);
        x = hn::Add(x, load_strided<Sum>(first, bias.column_stride, count));
      }
      scatter<Sum>(activate<Sum>(epilogue.activation, x),
                   element<Output>(epilogue.d, batch, row, column), epilogue.d.column_stride,
                   count);
    }
  }
}

}  // namespace cubedock::cpu::HWY_NAMESPACE
