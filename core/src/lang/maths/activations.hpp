#pragma once

#include "lang/maths/rough.hpp"

#include <cubedock/lang/value.hpp>
#include <cubedock/vocabulary.hpp>

namespace cubedock::lang::maths {

/// Of f32 or f64; for `None` and `Relu`, of any number.
[[nodiscard]] Value<> activate(Activation activation, const Value<>& x,
                               Accuracy accuracy = Accuracy::Full);

}  // namespace cubedock::lang::maths
