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

}  // namespace cubedock::lang::maths
