// Whether views share memory. Where that is too costly to decide, the answer is yes.
#pragma once

#include "execution/tensors/view.hpp"

namespace cubedock::detail {

/// Views that only interleave, such as two ranges of columns of one matrix, do not overlap.
[[nodiscard]] bool overlap(const View& a, const View& b);
[[nodiscard]] bool overlaps_itself(const View& view);
/// Whether each index gives the same element of both.
[[nodiscard]] bool same_elements(const View& a, const View& b);

}  // namespace cubedock::detail
