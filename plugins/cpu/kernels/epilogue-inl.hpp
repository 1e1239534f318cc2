// From sums to the output. Included by routines.cpp, once for each instruction set.

namespace cubedock::cpu::HWY_NAMESPACE {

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
