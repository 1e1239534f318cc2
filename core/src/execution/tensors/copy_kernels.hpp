// Copies, conversions and fills as kernels of the language, for a plugin that has none of its own.
#pragma once

#include "execution/streams/stream_state.hpp"
#include "execution/tensors/view.hpp"

namespace cubedock::detail {

[[nodiscard]] bool can_copy_by_kernel(const Driver& driver, DType destination, DType source);

/// On a processor, the language's vector code is many times as fast as a loop over any two types.
[[nodiscard]] bool converts_sooner_by_kernel(const Driver& driver, const View& destination,
                                             const View& source);

/// These two check nothing, and give the position of their command. The views have one shape, with
/// at least one axis and one element.
std::uint64_t copy_by_kernel(StreamState& stream, const CommandLabel& label, View destination,
                             View source);
/// One element of the destination's type is in the low bytes of `bits`.
std::uint64_t fill_by_kernel(StreamState& stream, const CommandLabel& label, View destination,
                             std::uint64_t bits);

}  // namespace cubedock::detail
