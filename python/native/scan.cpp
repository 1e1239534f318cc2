// Running sums.
#include "operation.hpp"

namespace cubedock::python {

void bind_scan(nb::module_& module) {
  module.def(
      "cumulative_sum",
      [](const Stream& stream, const OptionalTensor& out, const Tensor& x, std::optional<int> axis,
         const std::optional<std::string>& dtype, bool include_initial) {
        return into_or_new<cumulative_sum, cumulative_sum_into>(
            stream, out, x, ScanOptions{axis, parse_optional_dtype(dtype), include_initial});
      },
      without_gil);
}

}  // namespace cubedock::python
