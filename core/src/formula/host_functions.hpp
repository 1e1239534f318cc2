// The elementwise functions on the host, for the reference.
#pragma once

#include <cubedock/elementwise.hpp>

#include <array>

namespace cubedock::formula {

/// The operands are values of `dtype`. An integer result has yet to be wrapped.
[[nodiscard]] double compute_on_host(Elementwise function, const std::array<double, 3>& operands,
                                     DType dtype);

}  // namespace cubedock::formula
