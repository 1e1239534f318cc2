// Tensors that hold one value throughout.
#pragma once

#include <cubedock/stream.hpp>

#include <algorithm>

namespace cubedock::test {

inline Tensor filled(const Stream& stream, const Shape& shape, double value) {
  Tensor tensor = stream.allocate(DType::F32, shape);
  stream.fill(tensor, value);
  return tensor;
}

inline bool holds_only(const Stream& stream, const Tensor& tensor, float value) {
  return std::ranges::all_of(stream.download<float>(tensor), [&](float x) { return x == value; });
}

}  // namespace cubedock::test
