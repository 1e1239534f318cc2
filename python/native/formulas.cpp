// Elementwise functions, reductions, norms and fusion: on tensors, and on expressions.
#include "operation.hpp"

#include <cubedock/fusion.hpp>

namespace cubedock::python {
namespace {

template <class... Operands>
Tensor run_elementwise(const Stream& stream, const OptionalTensor& out, const Operands&... given,
                       std::string_view name) {
  const auto function = from_string<Elementwise>("function", name);
  const std::array operands{given...};
  if (!out) return elementwise(stream, function, operands);
  elementwise_into(stream, *out, function, operands);
  return *out;
}

}  // namespace

void bind_formulas(nb::module_& module) {
  using Operand = TensorOrNumber;
  module.def("map_one", &run_elementwise<Operand>, without_gil);
  module.def("map_two", &run_elementwise<Operand, Operand>, without_gil);
  module.def("map_three", &run_elementwise<Operand, Operand, Operand>, without_gil);
  module.def("result_type", [](std::string_view a, std::string_view b) {
    return to_string(result_type(parse_dtype(a), parse_dtype(b)));
  });
}

}  // namespace cubedock::python
