// A conversion between values and blocks as one launch: its kernels, and its reference.
#pragma once

#include "operation/operation.hpp"
#include "quantized/formats.hpp"

namespace cubedock::operations::quantize {

/// They are [..., m, k], [..., groups, bytes] and [..., m], with the same leading axes. Without
/// indices, row i of the values is row i of the blocks.
enum Operand : std::uint8_t { Values, Blocks, Indices };

enum class Direction : std::uint8_t { Dequantize, Quantize };

constexpr std::string_view to_string(Direction direction) {
  return detail::name_of(direction, "dequantize", "quantize");
}

/// The call has been checked. The blocks have n rows.
[[nodiscard]] std::shared_ptr<const detail::Problem> problem_for(
    const detail::Call& call, Direction direction, detail::quantized::Arrangement arrangement,
    std::uint64_t n);

}  // namespace cubedock::operations::quantize
