#pragma once

#include <cubedock/lang/value.hpp>
#include <cubedock/vocabulary.hpp>

namespace cubedock::operations::matmul {

/// In a kernel of the language, of a scalar in the type of the sums.
[[nodiscard]] lang::Value<> activate(Activation activation, const lang::Value<>& x);

}  // namespace cubedock::operations::matmul
