// New tensors.
#pragma once

#include <cubedock/stream.hpp>

namespace cubedock {

/// The contents are arbitrary.
[[nodiscard]] inline Tensor empty(const Stream& stream, const Shape& shape,
                                  DType dtype = DType::F32) {
  return stream.allocate(dtype, shape);
}

/// Converts the value as `element_cast` does.
template <class Number>
[[nodiscard]] Tensor full(const Stream& stream, const Shape& shape, Number value,
                          DType dtype = DType::F32) {
  Tensor tensor = empty(stream, shape, dtype);
  stream.fill(tensor, value);
  return tensor;
}

[[nodiscard]] inline Tensor zeros(const Stream& stream, const Shape& shape,
                                  DType dtype = DType::F32) {
  return full(stream, shape, 0, dtype);
}

[[nodiscard]] inline Tensor ones(const Stream& stream, const Shape& shape,
                                 DType dtype = DType::F32) {
  return full(stream, shape, 1, dtype);
}

}  // namespace cubedock
