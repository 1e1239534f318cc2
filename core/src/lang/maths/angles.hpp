// Taking whole quarter turns out of an angle of any size.
#pragma once

#include "lang/maths/reals.hpp"

namespace cubedock::lang::maths {

struct Angle {
  Pair rest;         ///< Up to 0.8 in size. NaN for an angle that is not finite.
  Value<> quarters;  ///< Only its two low bits count.
};

/// `x` is not negative.
[[nodiscard]] Angle reduce_angle(const Real& x);

/// Of the angle plus so many quarter turns. With one more, that is its cosine.
[[nodiscard]] Real sine_of(const Angle& angle, int added = 0);

}  // namespace cubedock::lang::maths
