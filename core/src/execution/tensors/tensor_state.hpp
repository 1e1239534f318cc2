#pragma once

#include "execution/tensors/view.hpp"
#include "support/access.hpp"

#include <cubedock/tensor.hpp>

namespace cubedock::detail {

/// The state behind a `Tensor`.
struct TensorState {
  Buffer buffer;
  TensorLayout layout;
  View view;
};

/// Null for an empty handle.
[[nodiscard]] inline const View* view_or_null(const Tensor& tensor) {
  return tensor ? &Access::state(tensor)->view : nullptr;
}

}  // namespace cubedock::detail
