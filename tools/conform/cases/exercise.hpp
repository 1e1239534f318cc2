// A kernel of the language, run once on small matrices and compared with the host's result.
#pragma once

#include "cases/code.hpp"

#include <functional>
#include <vector>

namespace cubedock::conform {

using AnyTensor = const lang::Tensor<>&;
using Numbers = std::vector<double>;

/// A dense matrix on the host.
struct Grid {
  DType dtype;
  std::uint64_t columns;
  Numbers numbers;
};

struct Exercise {
  std::uint64_t cubes = 1, units = 1;
  Grid input, expected;
  std::function<void(AnyTensor output, AnyTensor input)> kernel;
  double tolerance = 0;  ///< Relative.

  static constexpr std::int64_t initial = 85;  ///< All over the output.

  void run(const Subject& subject) const;
};

/// Each unit turns one number into a row of results.
[[nodiscard]] Exercise for_each_number(DType from, DType to, const Numbers& numbers,
                                       const std::function<Numbers(double)>& reference,
                                       std::function<lang::Value<>(const lang::Value<>&)> compute);

/// Drawn from the 2^bits that start at `least`.
[[nodiscard]] Numbers whole_numbers(std::size_t count, int bits, double least = 0);

}  // namespace cubedock::conform
