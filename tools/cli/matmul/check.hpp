#pragma once

#include <cubedock/matmul.hpp>

#include <cstdint>

namespace cubedock::tool {

struct CheckResult {
  std::uint64_t elements = 0;  ///< Those compared: all of them, or for a large product a sample.
  double max_error = 0;
};

/// Compares `d` with the product of the same operands in f64. Throws at a wrong element.
[[nodiscard]] CheckResult check_product(const Stream& stream, const Tensor& d, const Tensor& a,
                                        const Tensor& b, const MatmulOptions& options);

}  // namespace cubedock::tool
