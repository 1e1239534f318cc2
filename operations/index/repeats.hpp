// Steps that find the indices that mean one place, with no race between them.
#pragma once

#include "operation/step_list.hpp"

namespace cubedock::operations::index {

/// Both have one axis, with an element for each index.
struct SortedIndices {
  detail::ScratchArgument places;   ///< They ascend. One that is out of bounds is the length.
  detail::ScratchArgument origins;  ///< The position of each among the indices.
};

/// In each of these, `indices` is a layout of the call's, which count among `length` places.
[[nodiscard]] SortedIndices sort_indices(const detail::View& indices, std::uint64_t length,
                                         detail::StepList& steps);

/// These two give the indices again, with all but the last of each place out of bounds.
[[nodiscard]] detail::ScratchArgument last_by_sorting(const detail::View& indices,
                                                      std::uint64_t length,
                                                      detail::StepList& steps);
/// This one needs 4 bytes for each place, and under 2^32 indices.
[[nodiscard]] detail::ScratchArgument last_by_claims(const detail::View& indices,
                                                     std::uint64_t length, detail::StepList& steps);

}  // namespace cubedock::operations::index
