// From sums to the result.
#pragma once

#include "cuda_hip/kernels/activation.cuh"
#include "kernels/quantized/lines.cuh"

namespace cubedock::gpu::quantized {

CUBEDOCK_DEVICE float load_real(const std::byte* place, DType dtype) {
  return visit_real(dtype, [&]<class T>(T) { return widen(*reinterpret_cast<const T*>(place)); });
}

/// One sum, with nothing rounded to 16 bits. It is slow.
CUBEDOCK_DEVICE float exact_sum(const Product& product, Line line, std::int32_t matrix,
                                std::uint32_t column) {
  const auto weight = [&](std::uint32_t i) {
    return visit_format(product.format, [&]<class Format>(Format) {
      if constexpr (std::is_same_v<Format, Plain>) {
        return load_real(weights_at(product, matrix, column) + 2 * i, product.weights.dtype);
      } else {
        constexpr unsigned values = Format::layout.values, size = Format::layout.block_size();
        const StoredRow<Format> row{
            weights_at(product, matrix, column / group_rows) + i / values * size,
            column % group_rows, i / 4 % 4};
        const unsigned panel = i % values / panel_depth,
                       step = i % values % panel_depth / step_depth;
        const Scale scale = Format::scale(row, panel, step);
        const Codes codes = Format::codes(row, panel, step);
        int code = codes.word >> (i % 4 * 8 + codes.low_bit) & (1U << codes.bits) - 1;
        if (Format::is_e2m1) code = (0xc8643210 >> code % 8 * 4 & 15) * (code < 8 ? 1 : -1);
        return fmaf(scale.factor * scale.factor_multiple, static_cast<float>(code),
                    scale.offset * scale.offset_multiple);
      }
    });
  };
  float sum = 0;
#pragma unroll 1
  for (std::uint32_t i = 0; i < product.k && !isnan(sum); ++i) {
    sum = fmaf(load_real(line.in(product.x, i), product.x.dtype), weight(i), sum);
  }
  return sum;
}

/// It may be false of finite ones that are huge.
CUBEDOCK_DEVICE bool are_finite(const Quad<f32>& quad) {
  return isfinite(quad[0] + quad[1] + (quad[2] + quad[3]));
}

CUBEDOCK_DEVICE Quad<f32> load_quad(const Array& array, Line line, std::uint32_t column,
                                    int count) {
  const std::byte* first = line.in(array, column);
  return visit_real(array.dtype, [&]<class T>(T) {
    const T* typed = reinterpret_cast<const T*>(first);
    return (array.has_quads ? PackedQuad<T>::load(typed)
                            : PackedQuad<T>::gather(typed, array.column_stride / sizeof(T), count))
        .widened();
  });
}

CUBEDOCK_DEVICE std::uint32_t round_pair(bool is_f16, float low, float high) {
  return is_f16 ? pack_pair<f16>(low, high) : pack_pair<bf16>(low, high);
}

CUBEDOCK_DEVICE void store_quad(std::byte* first, DType dtype, const Quad<f32>& y) {
  if (dtype == DType::F32) return store_aligned(reinterpret_cast<f32*>(first), y);
  const bool is_f16 = dtype == DType::F16;
  store_words(first, {round_pair(is_f16, y[0], y[1]), round_pair(is_f16, y[2], y[3])});
}

/// The line that has the bias of `line`.
CUBEDOCK_DEVICE Line bias_line(const Product& product, Line line, std::int32_t matrix) {
  return {static_cast<std::uint32_t>(matrix), product.experts.data != nullptr ? 0 : line.inner};
}

/// Each of the first `count` goes through `function(value, index)`, in a loop that stays rolled.
CUBEDOCK_DEVICE void for_each_in(Quad<f32>& quad, int count, const auto& function) {
#pragma unroll 1
  for (int i = 0; i < 4; ++i) {
    quad = {{quad[1], quad[2], quad[3], i < count ? function(quad[0], i) : 0}};
  }
}

CUBEDOCK_DEVICE Quad<f32> apply_formula(const Product& product, Line line, std::int32_t matrix,
                                        std::uint32_t column, int count, Quad<f32> y) {
  // So no rounding can make a product overflow, and infinities go as they do without it.
  if (!are_finite(y)) [[unlikely]] {
    for_each_in(y, count, [&](float sum, int i) {
      return isfinite(sum) ? sum : exact_sum(product, line, matrix, column + i);
    });
  }
#pragma unroll
  for (float& value : y.values) value = product.alpha == 0 ? 0 : product.alpha * value;
  if (product.c.data != nullptr) {
    accumulate(y, load_quad(product.c, line, column, count), product.beta);
  }
  if (product.bias.data != nullptr) {
    accumulate(y, load_quad(product.bias, bias_line(product, line, matrix), column, count));
  }
  if (product.activation == Activation::Relu) {
#pragma unroll
    for (float& value : y.values) value = value < 0 ? 0 : value;
  } else if (product.activation != Activation::None) {
    visit_smooth(product.activation, [&](const auto& activate) {
#pragma unroll
      for (float& value : y.values) value = activate(value);
    });
  }
  return y;
}

/// Stores the results for the sums of four columns, from a multiple of 4 on.
CUBEDOCK_DEVICE void finish(const Product& product, Line line, std::int32_t matrix,
                            std::uint32_t column, const Quad<f32>& sums) {
  if (column >= product.n) return;
  const int count = min(4U, product.n - column);
  Quad<f32> y{};
  if (matrix >= 0) y = apply_formula(product, line, matrix, column, count, sums);
  const Array& d = product.d;
  if (d.has_quads) return store_quad(line.in(d, column), d.dtype, y);
  for_each_in(y, count, [&](float value, int i) {
    visit_real(d.dtype, [&]<class T>(T) {
      *reinterpret_cast<T*>(line.in(d, column + i)) = narrow<T>(value);
    });
    return value;
  });
}

/// Leaves a plane's sums for 16 rows of the weights and 8 lines in shared memory, as lines of
/// `sum_pitch`. Only the first `count` lines have room.
CUBEDOCK_DEVICE void leave_sums(f32* corner, const Quad<f32>& sums, int count) {
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    const int line = 2 * static_cast<int>(lane_place()) + i % 2;
    if (line < count) corner[line * sum_pitch + i / 2 * 8 + lane_group()] = sums[i];
  }
}

}  // namespace cubedock::gpu::quantized
