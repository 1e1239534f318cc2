// The elementwise functions, in the kernel language.
#pragma once

#include <cubedock/elementwise.hpp>
#include <cubedock/lang/value.hpp>

#include <span>

namespace cubedock::formula {

/// The operands are promoted to `dtype`, and have the type that it is computed as.
[[nodiscard]] lang::Value<> compute(Elementwise function, std::span<const lang::Value<>> operands,
                                    DType dtype);

/// About how many instructions that takes.
[[nodiscard]] double cost_of(Elementwise function, DType dtype, bool has_quick_maths);

}  // namespace cubedock::formula
