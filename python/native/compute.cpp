// Matmul, and the program's own kernels.
#include "operation.hpp"

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/variant.h>

namespace cubedock::python {
namespace {

void create_options(MatmulOptions* options, double alpha, std::optional<double> beta,
                    std::string_view activation, const std::optional<std::string>& out_dtype,
                    std::string_view precision, std::string kernel, Parameters params) {
  new (options)
      MatmulOptions{.alpha = alpha,
                    .beta = beta,
                    .activation = from_string<Activation>("activation", activation),
                    .out_dtype = out_dtype ? std::optional{parse_dtype(*out_dtype)} : std::nullopt,
                    .precision = from_string<Precision>("precision", precision),
                    .kernel = std::move(kernel),
                    .params = std::move(params)};
}

/// Unless `contiguous`, it is laid out as `matmul` would.
Tensor allocate_product(const Stream& stream, const Tensor& a, const Tensor& b,
                        const MatmulOptions& options, bool contiguous) {
  TensorLayout layout = product_layout(a.layout(), b.layout(), options);
  if (!contiguous) return stream.allocate(layout.dtype, layout.shape);
  std::uint64_t size = size_of(layout.dtype);
  for (const std::uint64_t extent : layout.shape) size *= extent;
  return {stream.allocate(size), std::move(layout)};
}

/// As `operate` calls an operation.
Tensor run_product(const Stream& stream, const OptionalTensor& out, const Tensor& a,
                   const Tensor& b, const OptionalTensor& c, const OptionalTensor& bias,
                   const OptionalTensor& scale_a, const OptionalTensor& scale_b,
                   MatmulOptions options) {
  options.c = c.value_or(Tensor{});
  options.bias = bias.value_or(Tensor{});
  options.scale_a = scale_a.value_or(Tensor{});
  options.scale_b = scale_b.value_or(Tensor{});
  if (!out) return matmul(stream, a, b, options);
  matmul_into(stream, *out, a, b, options);
  return *out;
}

Record<"MatmulVariant"> describe_variant(const MatmulVariant& variant) {
  return Record<"MatmulVariant">::of(variant.kernel, variant.params, variant.seconds,
                                     variant.scratch_size);
}

template <auto Select>
Record<"MatmulSelection"> select(const Device& device, const Tensor& d, const Tensor& a,
                                 const Tensor& b, const MatmulOptions& options) {
  const MatmulSelection selection =
      (ReleasedGil{}, Select(device, d.layout(), a.layout(), b.layout(), options));
  const MatmulVariant& chosen = selection.chosen;
  std::vector<MatmulRule> rules;
  if (!chosen.kernel.empty()) rules.push_back({selection.condition, chosen.kernel, chosen.params});
  return Record<"MatmulSelection">::of(describe_variant(chosen), selection.reason,
                                       map_each(selection.candidates, describe_variant),
                                       to_yaml(rules));
}

void bind_matmul(nb::module_& module) {
  nb::class_<MatmulOptions>(module, "MatmulOptions")
      .def("__init__", &create_options, "alpha"_a, "beta"_a.none(), "activation"_a,
           "out_dtype"_a.none(), "precision"_a, "kernel"_a, "params"_a)
      .def_rw("c", &MatmulOptions::c)
      .def_rw("bias", &MatmulOptions::bias)
      .def_rw("scale_a", &MatmulOptions::scale_a)
      .def_rw("scale_b", &MatmulOptions::scale_b);

  module.def("multiply", &run_product, without_gil);
  module.def(
      "multiply_by_transpose",
      [](const Stream& stream, const Tensor& a, const Tensor& b, const OptionalTensor& bias,
         const MatmulOptions& options) {
        return run_product(stream, {}, a, b.transposed(), {}, bias, {}, {}, options);
      },
      without_gil);
  module.def("allocate_product", &allocate_product, without_gil);
  module.def("matmul_into",
             nb::overload_cast<const Stream&, const Tensor&, const Tensor&, const Tensor&,
                               const MatmulOptions&>(&matmul_into),
             without_gil);
  module.def("explain_matmul", &select<explain_matmul>);
  module.def("tune_matmul", &select<tune_matmul>);
}

Module load_module(const Device& device, std::string format, const nb::bytes& content,
                   std::string name, Parameters definitions, Parameters headers,
                   std::vector<std::string> options) {
  const Code code{std::move(format),  {content.c_str(), content.size()},
                  std::move(name),    std::move(definitions),
                  std::move(headers), std::move(options)};
  const ReleasedGil released;
  return {device, code};
}

void launch_kernel(const Stream& stream, const Kernel& kernel, Extents count, Extents size,
                   std::uint64_t shared_memory_size,
                   const std::vector<std::variant<nb::bytes, Access>>& given) {
  const auto arguments = map_each(given, [](const auto& argument) {
    const auto* scalar = std::get_if<nb::bytes>(&argument);
    return scalar != nullptr ? KernelArgument::from_bytes(
                                   {static_cast<const std::byte*>(scalar->data()), scalar->size()})
                             : KernelArgument{to_access(std::get<Access>(argument))};
  });
  const ReleasedGil released;
  launch_with(stream, kernel,
              {std::make_from_tuple<CubeCount>(count), std::make_from_tuple<CubeSize>(size),
               shared_memory_size},
              arguments);
}

void bind_kernels(nb::module_& module) {
  nb::class_<Kernel>(module, "Kernel", "A function that a device can launch.")
      .def_prop_ro("name", &Kernel::name);
  nb::class_<Module>(module, "Module").def("kernel", &Module::kernel, without_gil);

  module.def(
      "load_code",
      [](const std::filesystem::path& file, const Device* device) {
        const Code code = device != nullptr ? Code::load(file, *device) : Code::load(file);
        return std::tuple{code.format, nb::bytes{code.content.data(), code.content.size()},
                          code.name};
      },
      nb::arg("file"), nb::arg("device").none());
  module.def("load_module", &load_module);
  module.def("launch", &launch_kernel);
  module.def("select_cube_count", [](std::uint64_t cubes, Extents limits) {
    const CubeCount count = CubeCountSelection{cubes, std::make_from_tuple<CubeCount>(limits)};
    return Record<"CubeCount">::of(count.x, count.y, count.z);
  });
}

}  // namespace

void bind_compute(nb::module_& module) {
  bind_matmul(module);
  bind_kernels(module);
}

}  // namespace cubedock::python
