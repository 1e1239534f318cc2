#pragma once

#include "io/npy.hpp"

#include <cubedock/matmul.hpp>

#include <cstdint>
#include <optional>

namespace cubedock::tool {

/// The operands as the user gave them, before they were rounded to the product's types.
struct MatmulFiles {
  NpyArray a, b;
  std::optional<NpyArray> c, bias;
  bool transpose_a = false, transpose_b = false;
};

struct CheckResult {
  std::uint64_t elements = 0;  ///< Those compared: all of them, or for a large product a sample.
  double max_error = 0;        ///< Against the files, so it includes the rounding of the operands.
};

/// Compares `d` with products in f64. Throws at an element that is wrong for the rounded operands.
[[nodiscard]] CheckResult check_product(const Stream& stream, const Tensor& d, const Tensor& a,
                                        const Tensor& b, const MatmulOptions& options,
                                        const MatmulFiles& files);

}  // namespace cubedock::tool
