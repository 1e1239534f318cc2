// The right value of one element of a product, and how far a kernel may miss it. The tuner,
// `bench`, `matmul --check`, the conformance suite and the tests all judge by this.
#pragma once

#include "operation/expected.hpp"

#include <cubedock/vocabulary.hpp>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numbers>

namespace cubedock::operations::matmul {

/// A sum of products in f64, with what bounds a kernel's error in it.
struct Sum {
  double value = 0;
  double magnitude = 0;  ///< The sum of the products' absolute values.
  double peak = 0;       ///< The largest partial sum.

  void add(double product) {
    value += product;
    magnitude += std::abs(product);
    peak = std::max(peak, std::abs(value));
  }
};

/// One element is activation(factor · sum + addend + bias).
struct Terms {
  Sum sum{};
  double factor = 1;  ///< Alpha, times the scales.
  double addend = 0;  ///< Beta times C.
  double bias = 0;

  [[nodiscard]] double total() const { return factor * sum.value + addend + bias; }
};

/// What all the elements of one product share.
struct Formula {
  DType input = DType::F32;
  DType output = DType::F32;
  Precision precision = Precision::Full;
  Activation activation = Activation::None;
  std::uint64_t k = 0;

  [[nodiscard]] detail::Expected expect(const Terms& terms) const {
    if (input == DType::I8) return {activate(wrapped_total(terms))};
    const double total = terms.total();
    const double epilogue =
        std::abs(terms.factor * terms.sum.value) + std::abs(terms.addend) + std::abs(terms.bias);
    const double before = std::abs(terms.factor) * sum_error(terms.sum) + 8 * roundoff() * epilogue;
    constexpr double steepest_activation = 1.2;
    return {activate(total), steepest_activation * before + activation_error(total)};
  }

 private:
  /// Of one rounding in the type of the sums.
  [[nodiscard]] double roundoff() const { return input == DType::F64 ? 0x1p-53 : 0x1p-24; }

  [[nodiscard]] double sum_error(const Sum& sum) const {
    const auto count = static_cast<double>(k);
    // Errors of either sign cancel for the most part, in whatever order the products are added.
    double of_magnitude = 48 * std::max(1.0, std::sqrt(count) / 64) * roundoff();
    // Matrix units truncate where they add, and those errors all lean one way.
    double of_peak = count / 2 * roundoff();
    if (input == DType::F32 && precision == Precision::Tf32) of_magnitude += 0x1p-9;
    if (input == DType::E4M3) {
      // Its matrix units keep about 14 bits, over a run of some hundred products.
      of_magnitude += 0x1p-11;
      of_peak += 0x1p-7;
    }
    return of_magnitude * sum.magnitude + of_peak * sum.peak;
  }

  [[nodiscard]] double activation_error(double x) const {
    if (activation <= Activation::Relu) return 0;
    return (size_of(output) < 4 ? 0x1p-10 : 128 * roundoff()) * std::max(std::abs(x), 0.25);
  }

  [[nodiscard]] double activate(double x) const {
    switch (activation) {
      case Activation::None: break;
      case Activation::Relu: return std::max(x, 0.0);
      case Activation::Gelu: return x / 2 * std::erfc(-x / std::numbers::sqrt2);
      case Activation::GeluTanh:
        return x / (1 + std::exp(-std::sqrt(8 / std::numbers::pi) * (x + 0.044715 * x * x * x)));
      case Activation::Silu: return x / (1 + std::exp(-x));
    }
    return x;
  }

  /// As sums in i32 give it.
  [[nodiscard]] static double wrapped_total(const Terms& terms) {
    const auto low_bits = [](double whole) {
      return static_cast<std::uint32_t>(static_cast<std::int64_t>(whole));
    };
    return static_cast<std::int32_t>(low_bits(terms.factor) * low_bits(terms.sum.value) +
                                     low_bits(terms.addend) + low_bits(terms.bias));
  }
};

}  // namespace cubedock::operations::matmul
