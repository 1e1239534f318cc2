// Kernels of the language, and their launch.
#include "lang.hpp"

#include <utility>

namespace cubedock::python {
namespace {

/// One call of a kernel's method. Each brings the Python function that traces, so that the kernel
/// holds no Python object, which the collector could not see.
class KernelCall {
 public:
  using Counts = std::tuple<std::uint64_t, std::uint64_t, std::uint64_t>;

  KernelCall(Counts count, Extents size, const nb::list& given, nb::handle trace)
      : options{std::make_from_tuple<lang::CubeCount>(count), std::make_from_tuple<CubeSize>(size)},
        arguments(map_each(given, to_argument)),
        outer_(std::exchange(tracer, trace)) {}
  KernelCall(const KernelCall&) = delete;
  KernelCall& operator=(const KernelCall&) = delete;
  ~KernelCall() { tracer = outer_; }

  static void trace(std::span<const lang::Parameter> parameters) {
    const nb::gil_scoped_acquire gil;
    nb::list given;
    for (const lang::Parameter& parameter : parameters) {
      given.append(nb::cast(parameter, nb::rv_policy::copy));
    }
    tracer(given);
  }

  lang::LaunchOptions options;
  std::vector<lang::Argument> arguments;

 private:
  static lang::Argument to_argument(nb::handle argument) {
    if (nb::isinstance<Tensor>(argument)) return nb::cast<const Tensor&>(argument);
    return to_number(argument);
  }

  static inline thread_local nb::handle tracer;
  nb::handle outer_;
};

/// A parameter is its name, whether it is a tensor, and its type if that is fixed.
using Declaration = std::tuple<std::string, bool, std::optional<std::string>>;

void create_kernel(lang::Kernel* self, std::string name, const std::vector<Declaration>& parameters,
                   bool check_bounds, std::string file, std::uint32_t line) {
  const auto declare = [](const Declaration& parameter) {
    using Kind = lang::ParameterType::Kind;
    const auto& [label, is_tensor, dtype] = parameter;
    return lang::ParameterType{is_tensor ? Kind::Tensor : Kind::Value,
                               dtype ? std::optional{parse_dtype(*dtype)} : std::nullopt, label};
  };
  new (self) lang::Kernel{lang::Definition{std::move(name),
                                           map_each(parameters, declare),
                                           &KernelCall::trace,
                                           {check_bounds},
                                           std::move(file),
                                           line}};
}

}  // namespace

void bind_lang_kernel(nb::module_& module) {
  using Counts = KernelCall::Counts;
  nb::class_<lang::Kernel>(module, "LangKernel")
      .def("__init__", &create_kernel)
      .def("launch",
           [](const lang::Kernel& self, const Stream& stream, Counts count, Extents size,
              const nb::list& arguments, nb::handle trace) {
             const KernelCall call{count, size, arguments, trace};
             const ReleasedGil released;
             self.launch(stream, call.options, call.arguments);
           })
      .def("writes",
           [](const lang::Kernel& self, const Device& device, Counts count, Extents size,
              const nb::list& arguments, nb::handle trace) {
             const KernelCall call{count, size, arguments, trace};
             const ReleasedGil released;
             return self.writes(device, call.options, call.arguments);
           })
      .def("code", [](const lang::Kernel& self, const Device& device, Counts count, Extents size,
                      const nb::list& arguments, nb::handle trace) {
        const KernelCall call{count, size, arguments, trace};
        const Code code = (ReleasedGil{}, self.code(device, call.options, call.arguments));
        return std::tuple{code.format, nb::bytes{code.content.data(), code.content.size()}};
      });
}

}  // namespace cubedock::python
