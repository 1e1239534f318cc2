#pragma once

#include "matmul/trial.hpp"

#include <catch2/catch_test_macros.hpp>

#include <cmath>
#include <vector>

namespace cubedock::test {

/// Checks that every kernel for T reads and writes its subnormal numbers, of which 2^`tiny` is one.
template <class T>
void check_subnormals(const Device& device, int tiny) {
  const Stream stream = device.create_stream();
  const auto all_of = [](std::uint64_t count, double value) {
    return std::vector<T>(count, element_cast<T>(value));
  };
  const auto matrix = [&](std::uint64_t rows, int exponent) {
    return stream.upload<T>(all_of(rows * 64, std::ldexp(1.0, exponent)), {rows, 64});
  };
  // A sum has 2^6 terms.
  for (const auto& [left, right] : {std::pair{tiny, 12}, {12, tiny}, {tiny + 10, -14}}) {
    for (const std::uint64_t m : {1, 64}) {
      const int scale = left == tiny + 10 ? -2 : 0;
      const Tensor a = matrix(m, left), b = matrix(64, right).transposed();
      const auto candidates = explain_matmul(device, a.layout(), a.layout(), b.layout()).candidates;
      for (const MatmulVariant& variant : first_of_each_kernel(candidates)) {
        INFO(describe(variant) << " in " << to_string(a.dtype()) << ": 2^" << left << " x 2^"
                               << right);
        const MatmulOptions options{
            .alpha = std::ldexp(1.0, scale), .kernel = variant.kernel, .params = variant.params};
        const std::vector<T> d = stream.download<T>(matmul(stream, a, b, options));
        CHECK(static_cast<double>(d.back()) == std::ldexp(1.0, left + right + 6 + scale));
      }
    }
  }
}

}  // namespace cubedock::test
