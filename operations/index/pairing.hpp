// Which element of the table belongs to each of the dense operand.
#pragma once

#include "operations/index/index.hpp"

namespace cubedock::operations::index {

/// The first three have one shape, and so one index. To find the table's element, that index gives
/// a start in `table`, and the value in `indices` a position in `picked` from there.
struct Pairing {
  detail::View dense, table, indices;
  detail::View picked;  ///< The axes that an index counts through.

  [[nodiscard]] std::uint64_t length() const { return picked.element_count(); }
};

/// Of operands that have been checked.
[[nodiscard]] Pairing pair_up(const Settings& settings, const detail::View& table,
                              const detail::View& dense, const detail::View& indices);

/// `whole`, with the axes of `part` in place of `count` of its own, from `first` on.
[[nodiscard]] detail::View spliced(const detail::View& whole, std::size_t first, std::size_t count,
                                   const detail::View& part);
/// So many axes, from `first` on.
[[nodiscard]] detail::View axes_of(const detail::View& whole, std::size_t first, std::size_t count);

}  // namespace cubedock::operations::index
