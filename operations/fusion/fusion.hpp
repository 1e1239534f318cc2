// The operation behind fused functions. A call's settings are the words of its formula.
#pragma once

#include "formula/formula.hpp"
#include "operation/operation.hpp"

namespace cubedock::operations::fusion {

[[nodiscard]] const detail::Operation& operation();

/// The results come first. Their names last as long as the process.
[[nodiscard]] std::vector<detail::Role> roles_for(std::size_t results, std::size_t arguments);

/// The operands that a node's shape comes from, with a bit for each.
struct ShapeSources {
  std::uint64_t direct = 0;
  std::uint64_t reduced = 0;  ///< These count with a last extent of 1.

  [[nodiscard]] detail::View shape(std::span<const detail::View* const> operands) const;
};

[[nodiscard]] std::vector<ShapeSources> shape_sources(const formula::Formula& formula);

}  // namespace cubedock::operations::fusion
