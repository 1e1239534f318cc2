// The kernels that may run before a product.
#pragma once

#include "operations/quantized_matmul/operands.hpp"

namespace cubedock::operations::quantized_matmul {

/// A unit for each strip of x, which `strips` counts. See `rounded_strip_size`.
void round_to_int8(const Array& rounded, const Array& x, const Array& strips);

/// Fills `Operands::order`, of `lines / rows + count + 1` tiles. There is a cube for each of the
/// `count` experts, and a last one for the ids that name none.
void sort_by_expert(const Array& order, const Array& experts, const Index& count, int rows);

}  // namespace cubedock::operations::quantized_matmul
