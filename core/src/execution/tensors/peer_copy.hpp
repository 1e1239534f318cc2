// Copies from one device of a backend to another, which never touch the host or make it wait.
#pragma once

#include "execution/streams/stream_state.hpp"
#include "execution/tensors/view.hpp"

namespace cubedock::detail {

/// The source is on another device, and has the destination's shape. False, with nothing queued,
/// where the two are not connected, or one has no room to hold a piece of a view densely.
[[nodiscard]] bool try_copy_from_peer(StreamState& stream, View destination, View source);

}  // namespace cubedock::detail
