// The value that blocks hold, found on the host and apart from the kernels' decoding.
#pragma once

#include "operation/operation.hpp"
#include "quantized/formats.hpp"

namespace cubedock::detail::quantized {

struct Decoded {
  double value;
  double magnitude;  ///< Of the largest terms that a kernel may make it from.
};

/// `index` has the leading axes of the operand's bytes, and then the value's row and column.
[[nodiscard]] Decoded value_at(const InputReader& input, std::size_t operand, std::size_t rank,
                               const Arrangement& arrangement, Extents index);

/// For `Problem::trial_value`: a byte that leaves any scale finite.
[[nodiscard]] double trial_byte(BlockFormat format, double drawn);

}  // namespace cubedock::detail::quantized
