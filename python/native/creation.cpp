// Ranges, conversions and joins.
#include "operation.hpp"

namespace cubedock::python {
namespace {

Tensor run_arange(const Stream& stream, const OptionalTensor& out, const TensorOrNumber& start,
                  const TensorOrNumber& stop, const TensorOrNumber& step,
                  const std::optional<std::string>& dtype) {
  if (!out) return arange(stream, start, stop, step, parse_optional_dtype(dtype));
  arange_into(stream, *out, start, stop, step);
  return *out;
}

Tensor run_astype(const Stream& stream, const OptionalTensor& out, const Tensor& x,
                  std::string_view dtype) {
  if (!out) return astype(stream, x, parse_dtype(dtype));
  if (out->shape() != x.shape()) {
    throw Error{ErrorCode::InvalidArgument, "astype: out does not have the shape of x"};
  }
  stream.copy(*out, x);
  return *out;
}

/// With no axis, the tensors are flattened.
Tensor run_concat(const Stream& stream, const OptionalTensor& out, std::vector<Tensor> tensors,
                  std::optional<int> axis) {
  for (Tensor& tensor : tensors) {
    if (!axis) tensor = stream.contiguous(tensor).reshaped({tensor.element_count()});
  }
  return into_or_new<concat, concat_into>(stream, out, tensors, JoinOptions{axis.value_or(0)});
}

Tensor run_stack(const Stream& stream, const OptionalTensor& out,
                 const std::vector<Tensor>& tensors, int axis) {
  return into_or_new<stack, stack_into>(stream, out, tensors, JoinOptions{axis});
}

}  // namespace

void bind_creation(nb::module_& module) {
  module.def("arange", &run_arange, without_gil);
  module.def("astype", &run_astype, without_gil);
  module.def("concat", &run_concat, without_gil);
  module.def("stack", &run_stack, without_gil);
}

}  // namespace cubedock::python
