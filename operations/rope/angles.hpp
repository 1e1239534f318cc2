// The angles of a head's pairs. A position of a million leaves an f32 four bits of its angle's
// fraction, so each factor is a sum of two reals until the whole turns are taken out.
#pragma once

#include "lang/maths/reals.hpp"
#include "operation/call.hpp"

#include <vector>

namespace cubedock::operations::rope {

using lang::maths::Pair;

/// The count of the powers of two that the numbers of so many pairs are made of.
[[nodiscard]] std::size_t power_count(std::uint64_t pairs);

/// The constants of a call, each as two scalars of the type `real`. The first takes radians to
/// quarter turns, with the scale. Then come the frequencies of the pairs 1, 2, 4 and so on.
[[nodiscard]] std::vector<detail::Scalar> constants_for(double base, double scale,
                                                        std::uint64_t pairs, DType real);

// The rest is for kernels. A rate is in quarter turns for each position.

/// A number of any type, with as many of its digits as two reals hold.
[[nodiscard]] Pair split(const lang::Value<>& x, DType real);
[[nodiscard]] Pair times(const Pair& a, const Pair& b);

/// Those of `width` pairs, which is a power of two, from pair `slot * width` on.
[[nodiscard]] std::vector<Pair> rates_from(std::span<const Pair> constants, const lang::Index& slot,
                                           std::uint32_t width);

struct Rotation {
  lang::Value<> cosine, sine;
};
[[nodiscard]] Rotation rotation_by(const Pair& quarter_turns);

}  // namespace cubedock::operations::rope
