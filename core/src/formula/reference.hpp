// The right value of one element of a formula's result, and how far a kernel may miss it.
#pragma once

#include "formula/space.hpp"
#include "operation/operation.hpp"

namespace cubedock::formula {

[[nodiscard]] detail::Expected reference(const Formula& formula, const Space& space,
                                         std::size_t result, const detail::Extents& index,
                                         const detail::InputReader& input,
                                         std::span<const detail::Scalar> scalars);

}  // namespace cubedock::formula
