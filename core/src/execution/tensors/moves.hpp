// The way that a copy or a fill takes: plain copies, the plugin's transform, or a portable kernel.
#pragma once

#include "execution/streams/stream_state.hpp"
#include "execution/tensors/view.hpp"

namespace cubedock::detail {

/// A command's detail, where the timeline wants it.
[[nodiscard]] std::string describe(const StreamState& stream, const View& view);

/// Orders the axes so that the destination is walked in the order of its addresses, then joins
/// what can be joined.
void simplify(View& destination, View& source);

/// Throws where the device has no way from the one type to the other.
void check_converts(const Driver& driver, DType destination, DType source);

/// Checks nothing. The views have one shape with at least one element, and one of them may be
/// dense staging memory. Gives the position of the last command.
std::uint64_t issue_copy(StreamState& stream, View destination, View source,
                         std::string_view name = "copy");

/// False, with nothing issued, where the device cannot fill. One element is in the low `bits`.
[[nodiscard]] bool try_issue_fill(StreamState& stream, View destination, std::uint64_t bits);

}  // namespace cubedock::detail
