// Quantised tensors, and products with weights. `operate` orders a call by the tensor of a
// quantised one's bytes, which is passed for that alone.
#include "operation.hpp"

namespace cubedock::python {
namespace {

BlockFormat parse_format(std::string_view word) { return from_string<BlockFormat>("format", word); }
Packing packing_for(bool repacks) { return repacks ? Packing::Repacked : Packing::Plain; }

template <class T>
std::vector<T> host_elements(nb::handle source) {
  const HostBytes bytes{source, PyBUF_SIMPLE};
  std::vector<T> elements(bytes.span().size() / sizeof(T));
  std::ranges::copy(bytes.span().first(elements.size() * sizeof(T)),
                    std::as_writable_bytes(std::span{elements}).begin());
  return elements;
}

void bind_quantized_tensor(nb::module_& module) {
  using Self = QuantizedTensor;
  nb::class_<Self>(module, "QuantizedTensor")
      .def_static("of_bytes",
                  [](const Tensor& bytes, std::string_view format) {
                    return Self{bytes, parse_format(format)};
                  })
      .def_static("in_buffer",
                  [](const Device& device, const Buffer& buffer, std::uint64_t offset,
                     std::string_view format, const Shape& shape, bool repacks) {
                    return Self{
                        device, buffer, offset, parse_format(format), shape, packing_for(repacks)};
                  })
      .def_static(
          "size_for",
          [](const Device& device, std::string_view format, const Shape& shape, bool repacks) {
            return Self::size_for(device, parse_format(format), shape, packing_for(repacks));
          })
      .def_static("from_blocks",
                  [](const Stream& stream, nb::handle blocks, std::string_view format,
                     const Shape& shape, bool repacks) {
                    const HostBytes bytes{blocks, PyBUF_SIMPLE};
                    const ReleasedGil released;
                    return Self::from_blocks(stream, bytes.span(), parse_format(format), shape,
                                             packing_for(repacks));
                  })
      .def_static(
          "from_int4",
          [](const Stream& stream, std::string_view order, nb::handle weights, nb::handle zeros,
             nb::handle scales, std::uint64_t n, std::uint64_t k, bool repacks) {
            const auto codes = host_elements<std::int32_t>(weights);
            const auto points = host_elements<std::int32_t>(zeros);
            const auto factors = host_elements<Float16>(scales);
            const ReleasedGil released;
            return Self::from_int4(
                stream, {from_string<Int4Arrays::Order>("order", order), codes, points, factors}, n,
                k, packing_for(repacks));
          })
      .def("upload_blocks",
           [](const Self& self, const Stream& stream, nb::handle blocks) {
             const HostBytes bytes{blocks, PyBUF_SIMPLE};
             const ReleasedGil released;
             self.upload_blocks(stream, bytes.span());
           })
      .def("download_blocks",
           [](const Self& self, const Stream& stream, nb::handle blocks) {
             const HostBytes bytes{blocks, PyBUF_WRITABLE};
             const ReleasedGil released;
             self.download_blocks(stream, bytes.span());
           })
      .def("plain_size", &Self::plain_size)
      .def("format", [](const Self& self) { return std::string{to_string(self.format())}; })
      .def("is_repacked", [](const Self& self) { return self.packing() == Packing::Repacked; })
      .def("is_transposed", &Self::is_transposed)
      .def("shape", &Self::shape)
      .def("memory", [](const Self& self) { return self.bytes(); })
      .def("transposed", &Self::transposed)
      .def("sliced", &Self::sliced);
}

Tensor multiply_by_weights(const Stream& stream, const OptionalTensor& out, const Tensor& x,
                           const Tensor& memory, const OptionalTensor& experts,
                           const OptionalTensor& c, const OptionalTensor& bias,
                           const std::optional<QuantizedTensor>& blocks, double alpha,
                           std::optional<double> beta, std::string_view activation,
                           const std::optional<std::string>& out_dtype, std::string_view precision,
                           const std::string& kernel, const Parameters& params) {
  const QuantizedMatmulOptions options{alpha,
                                       beta,
                                       c.value_or(Tensor{}),
                                       bias.value_or(Tensor{}),
                                       from_string<Activation>("activation", activation),
                                       parse_optional_dtype(out_dtype),
                                       from_string<Rounding>("precision", precision),
                                       kernel,
                                       params};
  const Weights w = blocks ? Weights{*blocks} : Weights{memory};
  if (experts) {
    return into_or_new<grouped_matmul, grouped_matmul_into>(stream, out, x, w, *experts, options);
  }
  if (!out) return matmul(stream, x, w, options);
  matmul_into(stream, *out, x, w, options);
  return *out;
}

}  // namespace

void bind_quantized(nb::module_& module) {
  bind_quantized_tensor(module);
  module.def(
      "dequantize",
      [](const Stream& stream, const OptionalTensor& out, const Tensor&,
         const OptionalTensor& indices, const QuantizedTensor& w, const std::string& dtype) {
        if (!out) {
          return indices ? take_rows(stream, w, *indices, parse_dtype(dtype))
                         : dequantize(stream, w, parse_dtype(dtype));
        }
        indices ? take_rows_into(stream, *out, w, *indices) : dequantize_into(stream, *out, w);
        return *out;
      },
      without_gil);
  module.def(
      "quantize_into",
      [](const Stream& stream, const Tensor&, const Tensor& x, const OptionalTensor& rows,
         const QuantizedTensor& w) { quantize_into(stream, w, x, rows.value_or(Tensor{})); },
      without_gil);
  module.def("multiply_by_weights", &multiply_by_weights, without_gil);
}

}  // namespace cubedock::python
