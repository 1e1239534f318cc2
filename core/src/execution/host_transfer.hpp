// Moving dense, row-major host data to and from any view, in pieces, through pinned staging.
#pragma once

#include "execution/stream_state.hpp"
#include "execution/view.hpp"

#include <cstddef>
#include <functional>
#include <span>

namespace cubedock::detail {

/// Returns once the data is staged.
void write(StreamState& stream, const View& destination, std::span<const std::byte> source);
void read(StreamState& stream, std::span<std::byte> destination, const View& source);

/// Fills a piece, given its offset in the dense data. Several threads may call it at once.
using PieceSource = std::function<void(std::span<std::byte> piece, std::uint64_t offset)>;
void write_pieces(StreamState& stream, const View& destination, const PieceSource& produce);

}  // namespace cubedock::detail
