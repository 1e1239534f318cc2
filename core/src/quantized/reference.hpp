// Quantised operands in an operation's reference.
#pragma once

#include "operation/operation.hpp"
#include "quantized/block_values.hpp"

namespace cubedock::detail::quantized {

/// `index` has the leading axes of the operand's bytes, and then the value's row and column.
[[nodiscard]] Decoded value_at(const InputReader& input, std::size_t operand, std::size_t rank,
                               const Arrangement& arrangement, Extents index);

/// For `Problem::trial_value`: a byte that leaves any scale finite.
[[nodiscard]] double trial_byte(BlockFormat format, double drawn);

}  // namespace cubedock::detail::quantized
