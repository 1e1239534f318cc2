// The arithmetic between a sum and an element of D.
#pragma once

#include "cuda_hip/kernels/activation.cuh"
#include "kernels/hopper/copy.cuh"
#include "kernels/hopper/part.cuh"
#include "kernels/hopper/values.cuh"

namespace cubedock::gpu::hopper {

template <class Number, bool HasScales>
class Finisher {
 public:
  static constexpr bool is_float = std::is_same_v<Number, float>;

  /// Reads global memory, so earlier kernels must have finished.
  __device__ explicit Finisher(const Epilogue& epilogue)
      : epilogue_(epilogue), factor_(from_bits<Number>(epilogue.alpha)) {
#pragma unroll
    for (const View& scale : epilogue.scales) {
      if (HasScales && scale.data != nullptr && scale.is_scalar()) {
        factor_ *= *reinterpret_cast<const Number*>(scale.data);
      }
    }
  }

  __device__ bool is_wide() const { return !is_float || epilogue_.is_wide(); }

  /// Whether rounding to 16 bits is all there is to do, after `scale`.
  __device__ bool only_rounds() const { return epilogue_.only_scales && !is_wide(); }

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
        prefetch_line(addend.data + addend.index(corner.batch, row, column) * size);
      }
    }
  }

  /// Applies the factor that all elements share.
  template <int Count>
  __device__ void scale(std::uint32_t (&values)[Count]) const {
    if (factor_ != 1) update<Number>(values, [&](Number value, int) { return value * factor_; });
  }

  /// Applies all that follows `scale`.
  template <int Count>
  __device__ __forceinline__ void finish(std::uint32_t (&values)[Count], Position first) const {
    if (epilogue_.only_scales) return;
    if constexpr (HasScales) {
#pragma unroll 1
      for (const View& scale : epilogue_.scales) {
        if (scale.is_scalar()) continue;
        combine(values, scale, first, true, [](Number value, Number by) { return value * by; });
      }
    }
#pragma unroll 1
    for (int addend = 0; addend < 2; ++addend) {
      if (epilogue_.addends[addend].data == nullptr) continue;
      const auto weight = from_bits<Number>(epilogue_.weights[addend]);
      combine(values, epilogue_.addends[addend], first, is_wide(),
              [&](Number value, Number term) { return value + weight * term; });
    }
    activate(values);
  }

 private:
  /// The widest integer tile would spill registers.
  template <int Count>
  static constexpr bool has_room_for_pairs = Count > 1 && (is_float || Count < 128);

  /// Sets each value to `function(value, its element of view)`. Memory is slow to answer while the
  /// ring is being filled, so the common layouts ask for all their elements at once. Positions
  /// outside D read its edge, and their results are never stored.
  template <int Count, class Function>
  __device__ __forceinline__ void combine(std::uint32_t (&values)[Count], const View& view,
                                          Position first, bool wide,
                                          const Function& function) const {
    const unsigned size = wide ? 4 : 2;
    const auto row_at = [&](std::uint32_t row) -> const std::byte* {
      return view.data + view.index(first.batch, min(row, epilogue_.m - 1), 0) * size;
    };
    const std::byte* const rows[]{row_at(first.row), row_at(first.row + 8)};
    const auto apply = [&](auto& some, const auto& bits_at) {
      update<Number>(some,
                     [&](Number x, int i) { return function(x, from_bits<Number>(bits_at(i))); });
    };
    const auto narrow_at = [&](const std::byte* row, std::uint64_t index) {
      return widen(__ldca(reinterpret_cast<const std::uint16_t*>(row) + index), epilogue_.output);
    };
    const auto wide_at = [&](const std::byte* row, std::uint64_t index) {
      return __ldca(reinterpret_cast<const std::uint32_t*>(row) + index);
    };

    if (view.column_stride == 0) {
      const std::uint32_t bits[]{wide ? wide_at(rows[0], 0) : narrow_at(rows[0], 0),
                                 wide ? wide_at(rows[1], 0) : narrow_at(rows[1], 0)};
      apply(values, [&](int i) { return bits[half_of(i)]; });
    } else if (has_room_for_pairs<Count> && lies_in_pairs(view, size)) {
      if (wide) {
        combine_pairs<uint2>(values, rows, first.column, function);
      } else {
        combine_pairs<std::uint32_t>(values, rows, first.column, function);
      }
    } else {
      change_in_parts(values, [&](auto& part, int start) {
        const auto index = [&](int i) {
          return min(first.column + 2 * start + column_of(i), epilogue_.n - 1) * view.column_stride;
        };
        if (wide) {
          apply(part, [&](int i) { return wide_at(rows[half_of(i)], index(i)); });
        } else {
          apply(part, [&](int i) { return narrow_at(rows[half_of(i)], index(i)); });
        }
      });
    }
  }

  __device__ bool lies_in_pairs(const View& view, unsigned size) const {
    const std::uint64_t start = reinterpret_cast<std::uintptr_t>(view.data) / size;
    return view.column_stride == 1 &&
           (start | view.batch_stride | view.row_stride | epilogue_.n) % 2 == 0;
  }

  template <class Pair, int Count, class Function>
  __device__ __forceinline__ void combine_pairs(std::uint32_t (&values)[Count],
                                                const std::byte* const (&rows)[2],
                                                std::uint32_t column,
                                                const Function& function) const {
    const int columns_left = epilogue_.n - column;
    const Pair* firsts[]{reinterpret_cast<const Pair*>(rows[0]) + column / 2,
                         reinterpret_cast<const Pair*>(rows[1]) + column / 2};
    // Left to itself, the compiler would keep every pair's offset in a register of its own.
    asm("" : "+l"(firsts[0]), "+l"(firsts[1]));
#pragma unroll
    for (int i = 0; i + 1 < Count; i += 2) {
      const Pair* address = firsts[half_of(i)] + column_of(i) / 2;
      const Pair pair = column_of(i) < columns_left ? __ldca(address) : Pair{};
      uint2 bits;
      if constexpr (std::is_same_v<Pair, uint2>) {
        bits = pair;
      } else {
        bits = {widen(pair & 0xffff, epilogue_.output), widen(pair >> 16, epilogue_.output)};
      }
      values[i] = to_bits(function(from_bits<Number>(values[i]), from_bits<Number>(bits.x)));
      values[i + 1] =
          to_bits(function(from_bits<Number>(values[i + 1]), from_bits<Number>(bits.y)));
    }
  }

  template <int Count>
  __device__ __forceinline__ void activate(std::uint32_t (&values)[Count]) const {
    const Activation activation = epilogue_.activation;
    if (activation == Activation::None) return;
    if constexpr (!is_float) {
      update<Number>(values,
                     [](Number x, int) { return static_cast<std::int32_t>(x) < 0 ? 0 : x; });
    } else if (activation == Activation::Relu) {
      update<float>(values, [](float x, int) { return x < 0 ? 0 : x; });
    } else {
      change_in_parts(values, [&](auto& part, int) {
        visit_smooth(activation, [&](auto function) {
          update<float>(part, [&](float x, int) { return function(x); });
        });
      });
    }
  }

  const Epilogue& epilogue_;
  Number factor_;
};

}  // namespace cubedock::gpu::hopper
