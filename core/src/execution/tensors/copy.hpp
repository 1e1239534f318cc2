// Copies and fills.
#pragma once

#include "execution/streams/stream_state.hpp"
#include "execution/tensors/view.hpp"

namespace cubedock::detail {

/// Throws unless the view is on the stream's device and each element has a place of its own.
void check_writable(const StreamState& stream, const View& view, std::string_view role);

void copy(StreamState& stream, const View& destination, const View& source);
void fill(StreamState& stream, const View& destination, long double value);

}  // namespace cubedock::detail
