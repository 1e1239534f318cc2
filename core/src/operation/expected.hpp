// What an operation's reference says of one element. It needs nothing else of the core, so that
// the tools and the tests can judge results as the tuner does.
#pragma once

#include <cubedock/dtype.hpp>

#include <cmath>

namespace cubedock::detail {

struct Expected {
  double value = 0;
  /// How far a kernel's result may lie from it, before that is rounded to the output's type.
  double tolerance = 0;

  /// Whether some number within the tolerance rounds to `actual` in `dtype`.
  [[nodiscard]] bool accepts(DType dtype, double actual) const {
    if (std::isnan(value)) return std::isnan(actual);
    if (std::isinf(value)) return actual == value;
    // Devices may flush what is below f32's smallest normal number.
    const double reach = tolerance > 0 && dtype != DType::F64 ? tolerance + 0x1p-120 : tolerance;
    return visit_dtype(dtype, [&]<class T>(T) {
      return element_cast<T>(value - reach) <= actual && actual <= element_cast<T>(value + reach);
    });
  }
};

}  // namespace cubedock::detail
