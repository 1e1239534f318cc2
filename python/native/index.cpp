// Indexing and sorting.
#include "operation.hpp"

#include <nanobind/stl/pair.h>

namespace cubedock::python {
namespace {

/// A float is rounded once, to the type of a float x.
Tensor values_for(const Stream& stream, const Tensor& x, const TensorOrNumber& values) {
  if (values.tensor != nullptr) return *values.tensor;
  return std::visit(
      [&]<class Number>(Number number) {
        const DType real = is_float(x.dtype()) ? x.dtype() : DType::F32;
        Tensor one =
            stream.allocate(std::is_floating_point_v<Number> ? real : dtype_of<Number>, {});
        stream.fill(one, number);
        return one;
      },
      values.number);
}

void bind_sorting(nb::module_& module) {
  module.def(
      "sort",
      [](const Stream& stream, const OptionalTensor& out, const Tensor& x, int axis,
         bool descending) {
        return into_or_new<sort, sort_into>(stream, out, x, SortOptions{axis, descending});
      },
      without_gil);
  module.def(
      "argsort",
      [](const Stream& stream, const OptionalTensor& out, const Tensor& x, int axis,
         bool descending) {
        return into_or_new<argsort, argsort_into>(stream, out, x, SortOptions{axis, descending});
      },
      without_gil);
  using Pair = std::pair<Tensor, Tensor>;
  module.def(
      "top_k",
      [](const Stream& stream, const std::optional<Pair>& out, const Tensor& x, std::uint64_t k,
         int axis, bool largest) {
        if (out) {
          top_k_into(stream, {out->first, out->second}, x, k, {axis, largest});
          return *out;
        }
        const auto [values, indices] = top_k(stream, x, k, {axis, largest});
        return Pair{values, indices};
      },
      without_gil);
}

}  // namespace

void bind_index(nb::module_& module) {
  module.def(
      "take",
      [](const Stream& stream, const OptionalTensor& out, const Tensor& x, const Tensor& indices,
         std::optional<int> axis) {
        return into_or_new<take, take_into>(stream, out, x, indices, TakeOptions{axis});
      },
      without_gil);
  module.def(
      "take_along_axis",
      [](const Stream& stream, const OptionalTensor& out, const Tensor& x, const Tensor& indices,
         int axis) {
        return into_or_new<take_along_axis, take_along_axis_into>(stream, out, x, indices,
                                                                  AlongAxisOptions{axis});
      },
      without_gil);
  module.def(
      "put",
      [](const Stream& stream, const Tensor& x, const Tensor& indices, const TensorOrNumber& values,
         std::optional<int> axis) {
        put(stream, x, indices, values_for(stream, x, values), {axis});
      },
      without_gil);
  module.def(
      "index_add",
      [](const Stream& stream, const OptionalTensor& out, const Tensor& x, const Tensor& indices,
         const Tensor& source, int axis, double alpha) {
        return into_or_new<index_add, index_add_into>(stream, out, x, indices, source,
                                                      IndexAddOptions{axis, alpha});
      },
      without_gil);
  bind_sorting(module);
}

}  // namespace cubedock::python
