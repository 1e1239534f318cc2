// What a matmul's arguments must satisfy, whatever the backend.
#pragma once

#include "execution/tensors/view.hpp"

#include <cubedock/matmul.hpp>

namespace cubedock::detail {

/// The type and shape of a new D. Throws where A and B do not multiply.
[[nodiscard]] View product_of(const View& a, const View& b, const MatmulOptions& options);

/// Checks D's type and shape, and the options.
void check_output(const View& d, const View& a, const View& b, const MatmulOptions& options);

/// The part of that which depends on the values of alpha and beta.
void check_factors(DType input, const MatmulOptions& options);

}  // namespace cubedock::detail
