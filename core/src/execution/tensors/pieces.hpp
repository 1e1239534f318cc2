// Cutting a transfer into pieces, and spreading them over a few threads.
#pragma once

#include "execution/tensors/view.hpp"

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

namespace cubedock::detail {

/// Elements that follow each other in row-major order: one index on the axes before `axis`, a range
/// on that one, and all of the rest.
struct Piece {
  Extents start{};
  std::size_t axis = 0;
  std::uint64_t length = 0;
  std::uint64_t first_element = 0;

  [[nodiscard]] View of(View view) const;
};

/// The views have one shape, and are collapsed in place. No element gives no piece.
[[nodiscard]] std::vector<Piece> cut(std::span<View* const> views);

/// Where `move` runs out of memory beside others, it is called again for that piece alone.
void for_each_piece(std::span<const Piece> pieces, const std::function<void(const Piece&)>& move);

}  // namespace cubedock::detail
