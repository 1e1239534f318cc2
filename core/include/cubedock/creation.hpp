// New tensors.
#pragma once

#include <cubedock/number.hpp>
#include <cubedock/stream.hpp>

#include <optional>
#include <vector>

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

/// `start + i * step`, from `start` to before `stop`. The three are numbers. With no type, integers
/// give i64, and any float among them f32. Integers are exact, and must fit an integer type.
[[nodiscard]] CUBEDOCK_API Tensor arange(const Stream& stream, const TensorOrNumber& start,
                                         const TensorOrNumber& stop, const TensorOrNumber& step = 1,
                                         std::optional<DType> dtype = {});
CUBEDOCK_API void arange_into(const Stream& stream, const Tensor& y, const TensorOrNumber& start,
                              const TensorOrNumber& stop, const TensorOrNumber& step = 1);

/// A copy, converted as `element_cast` does.
[[nodiscard]] CUBEDOCK_API Tensor astype(const Stream& stream, const Tensor& x, DType dtype);

struct JoinOptions {
  int axis = 0;
};

/// Joins the tensors along one of their axes, in the type that they promote to. A result that is
/// passed in may overlap them.
[[nodiscard]] CUBEDOCK_API Tensor concat(const Stream& stream, const std::vector<Tensor>& tensors,
                                         const JoinOptions& options = {});
CUBEDOCK_API void concat_into(const Stream& stream, const Tensor& y,
                              const std::vector<Tensor>& tensors, const JoinOptions& options = {});
/// The same along a new axis.
[[nodiscard]] CUBEDOCK_API Tensor stack(const Stream& stream, const std::vector<Tensor>& tensors,
                                        const JoinOptions& options = {});
CUBEDOCK_API void stack_into(const Stream& stream, const Tensor& y,
                             const std::vector<Tensor>& tensors, const JoinOptions& options = {});

}  // namespace cubedock
