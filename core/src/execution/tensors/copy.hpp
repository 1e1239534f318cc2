// Copies and fills.
#pragma once

#include "execution/streams/stream_state.hpp"
#include "execution/tensors/view.hpp"

namespace cubedock::detail {

/// A command's detail, where the timeline wants it.
[[nodiscard]] std::string describe(const StreamState& stream, const View& view);

/// Throws unless the view is on the stream's device and each element has a place of its own.
void check_writable(const StreamState& stream, const View& view, std::string_view role);

void copy(StreamState& stream, const View& destination, const View& source);
void fill(StreamState& stream, const View& destination, double value);

/// Checks nothing. The views have one shape with at least one element, and may be staging memory.
/// Gives the position of the last command.
std::uint64_t issue_copy(StreamState& stream, View destination, View source,
                         std::string_view name = "copy");

}  // namespace cubedock::detail
