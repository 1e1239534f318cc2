// Quicker functions, for results that will be rounded to a float narrower than f32.
#pragma once

#include <cubedock/lang/value.hpp>

namespace cubedock::lang::maths {

/// A rough result is within 2^-16 of the true one, relatively, where that is a normal number.
enum class Accuracy : std::uint8_t { Full, Rough };

[[nodiscard]] constexpr Accuracy accuracy_for(DType result) {
  return size_of(result) < 4 ? Accuracy::Rough : Accuracy::Full;
}

[[nodiscard]] Value<> exp(const Value<>& x, Accuracy accuracy);
/// 1 / x, for an x from 1 to 2^100 or NaN. Even a rough one is within 3 units of the last place.
[[nodiscard]] Value<> reciprocal(const Value<>& x, Accuracy accuracy);

}  // namespace cubedock::lang::maths
