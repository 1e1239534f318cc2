// Random numbers.
#include "operation.hpp"

namespace cubedock::python {
namespace {

template <auto New, auto Into>
Tensor draw(const Stream& stream, const OptionalTensor& out, const OptionalTensor& device_offset,
            const Shape& shape, std::uint64_t seed, std::uint64_t offset,
            const std::optional<std::string>& word) {
  const RandomOptions options{seed, offset, device_offset.value_or(Tensor{})};
  const std::optional<DType> dtype = parse_optional_dtype(word);
  if (!out) return New(stream, shape, options, dtype.value_or(DType::F32));
  if (out->shape() != shape || out->dtype() != dtype.value_or(out->dtype())) {
    throw Error(ErrorCode::InvalidArgument,
                "random: out must have the shape and the dtype that are asked for");
  }
  Into(stream, *out, options);
  return *out;
}

}  // namespace

void bind_random(nb::module_& module) {
  module.def("random_uniform", &draw<random_uniform, random_uniform_into>, without_gil);
  module.def("random_normal", &draw<random_normal, random_normal_into>, without_gil);
}

}  // namespace cubedock::python
