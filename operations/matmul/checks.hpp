// What a matmul's arguments must satisfy, whatever the backend.
#pragma once

#include "operations/matmul/matmul.hpp"

namespace cubedock::operations::matmul {

/// The type of a new D.
[[nodiscard]] DType default_output(DType input);

/// The shape of D, with its default type. Throws where A and B do not multiply.
[[nodiscard]] View product_of(const View& a, const View& b);

/// Checks the types and shapes of A, B and D, and the settings.
void check_product(const Call& call, Settings settings);

/// Checks that the type of the sums can hold them.
void check_factors(DType input, double alpha, double beta);

/// C or the bias, with D's shape. Throws where its type or shape does not fit.
[[nodiscard]] View as_addend(Operand operand, const View& view, const View& d);

/// "matmul: the bias"
[[nodiscard]] std::string name_of(Operand operand);

}  // namespace cubedock::operations::matmul
