// Large copies on a card whose sides run along different axes. The formulas' tiles serve every
// backend, and are quicker than a plugin's general copy.
#pragma once

#include "execution/streams/stream_state.hpp"
#include "execution/tensors/view.hpp"

#include <cubedock/stream.hpp>

namespace cubedock::formula {

/// The source has the destination's shape.
[[nodiscard]] bool is_transposition(const detail::StreamState& stream,
                                    const detail::View& destination, const detail::View& source);

/// A copy for which that holds.
void transpose(const Stream& stream, const detail::View& destination, const detail::View& source);

}  // namespace cubedock::formula
