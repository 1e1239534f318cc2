// From sums to D: scales, alpha, beta, bias, activation, conversion and the store.
#pragma once

#include "cuda_hip/kernels/activation.cuh"
#include "cuda_hip/kernels/element.cuh"
#include "cuda_hip/kernels/index.cuh"
#include "cuda_hip/kernels/matmul_parameters.hpp"

namespace cubedock::gpu {

struct Position {
  std::uint64_t batch, row, column;
};

template <class T>
CUBEDOCK_DEVICE T value_of(const Coefficient& coefficient) {
  if constexpr (std::is_same_v<T, f64>) {
    return coefficient.as_f64;
  } else if constexpr (std::is_same_v<T, f32>) {
    return coefficient.as_f32;
  } else {
    return coefficient.as_i32;
  }
}

/// Calls `function(Output{})`, with only the output types that `Input` permits compiled.
template <class Input, class Function>
CUBEDOCK_DEVICE auto visit_output(DType output, const Function& function) {
  if constexpr (std::is_same_v<Input, f16> || std::is_same_v<Input, e4m3>) {
    if (output == DType::F16) return function(f16{});
  }
  if constexpr (std::is_same_v<Input, bf16> || std::is_same_v<Input, e4m3>) {
    if (output == DType::BF16) return function(bf16{});
  }
  return function(Accumulator<Input>{});
}

template <class T>
CUBEDOCK_DEVICE T* element_at(const Term& term, const Position& at) {
  return reinterpret_cast<T*>(term.data) + at.batch * term.batch_stride + at.row * term.row_stride +
         at.column * term.column_stride;
}

template <class T>
CUBEDOCK_DEVICE T activate(Activation activation, T x) {
  if (activation == Activation::Relu) return x < 0 ? 0 : x;
  if constexpr (std::is_floating_point_v<T>) {
    return visit_smooth(activation, [&](auto function) { return function(x); });
  }
  return x;
}

/// All that follows alpha. Where it is a call, kernels stay small and quick to start.
template <class Input, class T>
CUBEDOCK_SELDOM_CALLED Quad<T> apply_fused(const MatmulParameters& p, Position at, int count,
                                           Quad<T> sums) {
  const auto read = [&]<class Stored>(const Term& term, Stored) {
    return PackedQuad<Stored>::gather(element_at<Stored>(term, at), term.column_stride, count)
        .widened();
  };
  const auto add = [&](const Term& term, T factor) {
    if (term.data == nullptr) return;
    accumulate(sums, visit_output<Input>(p.output, [&](auto type) { return read(term, type); }),
               factor);
  };
  if constexpr (std::is_same_v<Input, e4m3>) {
    const auto scale = [&](const Term& term) {
      if (term.data == nullptr) return;
      const Quad<f32> factors = read(term, f32{});
      for (int i = 0; i < 4; ++i) sums[i] *= factors[i];
    };
    scale(p.scale_a);
    scale(p.scale_b);
  }
  add(p.c, value_of<T>(p.beta));
  add(p.bias, 1);
  if (p.activation == Activation::None) return sums;
#pragma unroll 1
  for (int i = 0; i < 4; ++i) sums = {{sums[1], sums[2], sums[3], activate(p.activation, sums[0])}};
  return sums;
}

template <class T>
CUBEDOCK_DEVICE Quad<T> scaled(const MatmulParameters& p, const Quad<T>& sums) {
  Quad<T> products{};
  accumulate(products, sums, value_of<T>(p.alpha));
  return products;
}

template <class Output, class T>
CUBEDOCK_DEVICE Quad<Output> narrow_quad(const Quad<T>& q) {
  return {{narrow<Output>(q[0]), narrow<Output>(q[1]), narrow<Output>(q[2]), narrow<Output>(q[3])}};
}

/// Finishes runs of four neighbours in rows of D, of which the first `count` exist. `visit(store)`
/// calls `store(matrices, rows, sums)` for each, with its distance from `first`.
template <class Input, class Visit>
CUBEDOCK_DEVICE void store_quads(const MatmulParameters& p, const Position& first, int count,
                                 const Visit& visit) {
  visit_output<Input>(p.output, [&]<class Output>(Output) {
    Output* const origin = element_at<Output>(p.d, first);
    visit([&](int matrices, int rows, const Quad<Accumulator<Input>>& sums) {
      auto results = scaled(p, sums);
      if (p.fused) {
        results = apply_fused<Input>(p, {first.batch + matrices, first.row + rows, first.column},
                                     count, results);
      }
      const Quad<Output> outputs = narrow_quad<Output>(results);
      Output* const place = origin + matrices * p.d.batch_stride + rows * p.d.row_stride;
      if (p.d_aligned && count == 4) {
        store_aligned(place, outputs);
        return;
      }
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        if (i < count) place[i * p.d.column_stride] = outputs[i];
      }
    });
  });
}

}  // namespace cubedock::gpu
