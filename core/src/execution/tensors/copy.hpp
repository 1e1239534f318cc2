// Copies and fills.
#pragma once

#include "execution/streams/stream_state.hpp"
#include "execution/tensors/view.hpp"

#include <optional>

namespace cubedock::detail {

/// Throws unless the view is on the stream's device and each element has a place of its own.
void check_writable(const StreamState& stream, const View& view, std::string_view role);

/// Checks a copy, and gives its source in the destination's shape. Nothing where no byte would
/// move.
[[nodiscard]] std::optional<View> checked_source(const StreamState& stream, const View& destination,
                                                 const View& source);
/// With the source that `checked_source` gave.
void copy(StreamState& stream, const View& destination, const View& source);
void fill(StreamState& stream, const View& destination, long double value);

}  // namespace cubedock::detail
