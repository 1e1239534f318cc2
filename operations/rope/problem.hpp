// A call of rope as one launch: its variants, and its reference.
#pragma once

#include "operation/operation.hpp"

namespace cubedock::operations::rope {

enum class Pairing : std::uint8_t { Halves, Interleaved };

constexpr std::string_view to_string(Pairing pairing) {
  return detail::name_of(pairing, "halves", "interleaved");
}

/// The scalars of a call on x's type.
[[nodiscard]] std::vector<detail::Scalar> scalars_for(bool copies, double base, double scale,
                                                      std::uint64_t pairs, DType x);

/// The call has been checked.
[[nodiscard]] std::shared_ptr<const detail::Problem> problem_for(const detail::Call& call,
                                                                 std::uint64_t rotary_size,
                                                                 Pairing pairing);

}  // namespace cubedock::operations::rope
