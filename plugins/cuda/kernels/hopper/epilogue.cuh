// The arithmetic between a sum and an element of D, on values that lie as accumulators do.
#pragma once

#include "kernels/hopper/barrier.cuh"
#include "kernels/hopper/scheduler.cuh"

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <type_traits>

namespace cubedock::gpu::hopper {

// A `Number` is float, or std::uint32_t for i32, whose sums wrap.

template <class Number>
__device__ Number from_bits(std::uint32_t bits) {
  if constexpr (std::is_same_v<Number, float>) return __uint_as_float(bits);
  return bits;
}
__device__ inline std::uint32_t to_bits(float number) { return __float_as_uint(number); }
__device__ inline std::uint32_t to_bits(std::uint32_t number) { return number; }

/// Where a unit's first accumulator lies, given the corner of its plane's rows.
__device__ inline Position first_of_unit(Position corner) {
  return corner.moved(lane() / 4, lane() % 4 * 2);
}

__device__ inline Position position_of(Position first, int index) {
  return first.moved(index / 2 % 2 * 8, index / 4 * 8 + index % 2);
}

/// Rounds neighbours to a 16-bit type, two to a word.
template <int Count>
__device__ void pack(std::uint32_t* words, const std::uint32_t (&values)[Count], DType output) {
  if (output == DType::BF16) {
#pragma unroll
    for (int i = 0; i < Count / 2; ++i) {
      asm("cvt.rn.bf16x2.f32 %0, %1, %2;"
          : "=r"(words[i])
          : "r"(values[2 * i + 1]), "r"(values[2 * i]));
    }
  } else {
#pragma unroll
    for (int i = 0; i < Count / 2; ++i) {
      asm("cvt.rn.f16x2.f32 %0, %1, %2;"
          : "=r"(words[i])
          : "r"(values[2 * i + 1]), "r"(values[2 * i]));
    }
  }
}

template <class Number>
class Finisher {
 public:
  static constexpr bool is_float = std::is_same_v<Number, float>;

  /// Reads global memory, so earlier kernels must have finished.
  __device__ explicit Finisher(const Epilogue& epilogue)
      : epilogue_(epilogue), factor_(from_bits<Number>(epilogue.alpha)) {
#pragma unroll
    for (const View& scale : epilogue.scales) {
      if (scale.data != nullptr && scale.is_scalar()) {
        factor_ *= *reinterpret_cast<const Number*>(scale.data);
      }
    }
  }

  __device__ bool is_wide() const { return !is_float || epilogue_.is_wide(); }

  /// Applies the factor that all elements share.
  template <int Count>
  __device__ void scale(std::uint32_t (&values)[Count]) const {
    if (factor_ != 1) update(values, [&](Number value, int) { return value * factor_; });
  }

  /// Asks the L2 cache for the addends of a plane's rows, taking them to be contiguous.
  __device__ void prefetch(Position corner, unsigned columns) const {
    if (epilogue_.only_scales) return;
    const unsigned size = is_wide() ? 4 : 2;
    const std::uint32_t row = min(corner.row + lane() % plane_rows, epilogue_.m - 1);
    const std::uint32_t end = min(corner.column + columns, epilogue_.n);
#pragma unroll 1
    for (const View& addend : epilogue_.addends) {
      if (addend.data == nullptr) continue;
#pragma unroll 1
      for (std::uint32_t column = corner.column + lane() / plane_rows * line_size / size;
           column < end; column += 2 * line_size / size) {
        const std::byte* line = addend.data + addend.index(corner.batch, row, column) * size;
        asm volatile("prefetch.global.L2 [%0];" ::"l"(line));
      }
    }
  }

  /// Applies all that follows `scale`.
  template <int Count>
  __device__ void finish(std::uint32_t (&values)[Count], Position first) const {
    std::uint32_t operand[Count];
#pragma unroll 1
    for (const View& scale : epilogue_.scales) {
      if (!is_float || scale.is_scalar()) continue;
      gather<std::uint32_t>(operand, scale, first);
      update(values, [&](Number value, int i) { return value * from_bits<Number>(operand[i]); });
    }
#pragma unroll 1
    for (int addend = 0; addend < 2; ++addend) {
      if (epilogue_.addends[addend].data == nullptr) continue;
      gather_widened(operand, epilogue_.addends[addend], first);
      const auto weight = from_bits<Number>(epilogue_.weights[addend]);
      update(values,
             [&](Number value, int i) { return value + weight * from_bits<Number>(operand[i]); });
    }
    activate(values);
  }

  /// Stores finished values straight from registers, which suits only a few.
  template <int Count>
  __device__ void scatter(const std::uint32_t (&values)[Count], Position first) const {
#pragma unroll
    for (int i = 0; i < Count; ++i) {
      const auto [batch, row, column] = position_of(first, i);
      if (row >= epilogue_.m || column >= epilogue_.n) continue;
      const std::uint64_t index = epilogue_.d.index(batch, row, column);
      if (is_wide()) {
        reinterpret_cast<std::uint32_t*>(epilogue_.d.data)[index] = values[i];
      } else {
        std::uint32_t word;
        pack(&word, {values[i], 0U}, epilogue_.output);
        reinterpret_cast<std::uint16_t*>(epilogue_.d.data)[index] = word;
      }
    }
  }

 private:
  template <int Count, class Function>
  __device__ static void update(std::uint32_t (&values)[Count], const Function& function) {
#pragma unroll
    for (int i = 0; i < Count; ++i) values[i] = to_bits(function(from_bits<Number>(values[i]), i));
  }

  /// Positions outside D read its edge: their results are never stored.
  template <class Element, int Count>
  __device__ void gather(std::uint32_t (&values)[Count], const View& view, Position first) const {
    const auto row_at = [&](std::uint32_t row) {
      return reinterpret_cast<const Element*>(view.data) +
             view.index(first.batch, min(row, epilogue_.m - 1), 0);
    };
    const Element* const rows[]{row_at(first.row), row_at(first.row + 8)};
    if (view.column_stride == 1 && position_of(first, Count - 1).column < epilogue_.n) {
#pragma unroll
      for (int i = 0; i < Count; ++i) {
        values[i] = __ldca(rows[i / 2 % 2] + first.column + position_of({}, i).column);
      }
    } else {
#pragma unroll
      for (int i = 0; i < Count; ++i) {
        const std::uint32_t column = min(position_of(first, i).column, epilogue_.n - 1);
        values[i] = __ldca(rows[i / 2 % 2] + column * view.column_stride);
      }
    }
  }

  template <int Count>
  __device__ void gather_widened(std::uint32_t (&values)[Count], const View& view,
                                 Position first) const {
    if (is_wide()) return gather<std::uint32_t>(values, view, first);
    gather<std::uint16_t>(values, view, first);
    const bool is_f16 = epilogue_.output == DType::F16;
#pragma unroll
    for (std::uint32_t& value : values) {
      value = is_f16 ? to_bits(__half2float(__ushort_as_half(value))) : value << 16;
    }
  }

  template <int Count>
  __device__ void activate(std::uint32_t (&values)[Count]) const {
    const Activation activation = epilogue_.activation;
    if (activation == Activation::None) return;
    if constexpr (!is_float) {
      update(values, [](Number x, int) { return static_cast<std::int32_t>(x) < 0 ? 0 : x; });
    } else if (activation == Activation::Relu) {
      update(values, [](float x, int) { return x < 0 ? 0 : x; });
    } else if (activation == Activation::Gelu) {
      update(values, [](float x, int) { return 0.5F * x * (1 + erff(x * 0.70710678F)); });
    } else {
      // Both are x times a sigmoid: of x, or of twice the argument of gelu's tanh.
      const bool is_silu = activation == Activation::Silu;
      const float linear = is_silu ? 1 : 1.59576912F;
      const float cubic = is_silu ? 0 : 1.59576912F * 0.044715F;
      update(values, [&](float x, int) {
        const float argument = is_silu ? x : x * (linear + cubic * x * x);
        return __fdividef(x, 1 + __expf(-argument));
      });
    }
  }

  const Epilogue& epilogue_;
  Number factor_;
};

}  // namespace cubedock::gpu::hopper
