// Elementwise functions, reductions, norms and fusion.
#include "operation.hpp"

#include <cubedock/fusion.hpp>

#include <nanobind/stl/pair.h>

namespace cubedock::python {
namespace {

/// Every call comes this way, and `from_string` is slower for the spellings that it allows.
template <class Enum>
Enum named(std::string_view word) {
  const auto* found = std::ranges::find(words_of<Enum>, word);
  return found != words_of<Enum>.end() ? static_cast<Enum>(found - words_of<Enum>.begin())
                                       : from_string<Enum>("function", word);
}

template <class... Operands>
Tensor run_elementwise(const Stream& stream, const OptionalTensor& out, const Operands&... given,
                       std::string_view name) {
  const auto function = named<Elementwise>(name);
  const std::array operands{given...};
  if (!out) return elementwise(stream, function, operands);
  elementwise_into(stream, *out, function, operands);
  return *out;
}

Tensor run_reduction(const Stream& stream, const OptionalTensor& out, const Tensor& x,
                     std::string_view name, std::optional<std::vector<int>> axes, bool keepdims,
                     const std::optional<std::string>& dtype, double correction) {
  const auto reduction = named<Reduction>(name);
  const ReduceOptions options{axes ? Axes{std::move(*axes)} : Axes{}, keepdims,
                              parse_optional_dtype(dtype), correction};
  if (!out) return reduce(stream, reduction, x, options);
  reduce_into(stream, *out, reduction, x, options);
  return *out;
}

/// Picks, from a function's forms, the one that takes tensors.
template <class... Parameters>
constexpr auto on_tensors(Tensor (*function)(const Stream&, Parameters...)) {
  return function;
}

Tensor run_softmax(const Stream& stream, const OptionalTensor& out, const Tensor& x,
                   std::string_view name, int axis) {
  const SoftmaxOptions options{axis};
  return name == "softmax"
             ? into_or_new<on_tensors(softmax), softmax_into>(stream, out, x, options)
             : into_or_new<on_tensors(log_softmax), log_softmax_into>(stream, out, x, options);
}

Tensor run_norm(const Stream& stream, const OptionalTensor& out, const Tensor& x,
                const OptionalTensor& given_weight, const OptionalTensor& bias,
                std::string_view name, double eps) {
  const Tensor weight = given_weight.value_or(Tensor{});
  const NormOptions options{eps};
  return name == "rms_norm"
             ? into_or_new<on_tensors(rms_norm), rms_norm_into>(stream, out, x, weight, options)
             : into_or_new<on_tensors(layer_norm), layer_norm_into>(
                   stream, out, x, weight, bias.value_or(Tensor{}), options);
}

/// A kind, a word and some positions, as _trace.py lists them.
using Step = std::tuple<std::string, std::string, std::vector<std::optional<std::size_t>>>;

Expression take_step(const Step& step, std::span<const Expression> earlier) {
  const auto& [kind, word, positions] = step;
  if (kind == "constant") return std::stoi(word) / 2.0;  // Halves, which no locale misreads.
  const auto operands = map_each(positions, [&](std::optional<std::size_t> position) {
    return position && *position < earlier.size() ? std::optional{earlier[*position]}
                                                  : std::nullopt;
  });
  const Expression& x = operands.at(0).value();
  if (kind == "map") {
    return elementwise(named<Elementwise>(word),
                       map_each(operands, [](const auto& operand) { return operand.value(); }));
  }
  if (kind == "reduce") return reduce_rows(named<Reduction>(word), x, operands.at(1).value_or(0));
  if (kind == "astype") return astype(x, parse_dtype(word));
  if (word == "softmax") return softmax(x);
  if (word == "log_softmax") return log_softmax(x);
  if (word == "rms_norm") return rms_norm(x, operands.at(1), operands.at(3).value());
  return layer_norm(x, operands.at(1), operands.at(2), operands.at(3).value());
}

/// The value of each step. `argument` is asked for those of the kinds "tensor" and "number".
template <class Argument>
std::vector<Expression> take_steps(const std::vector<Step>& steps, Argument argument) {
  std::vector<Expression> values;
  for (const Step& step : steps) {
    const std::string& kind = std::get<0>(step);
    const bool is_argument = kind == "tensor" || kind == "number";
    values.push_back(is_argument ? argument(kind == "number", std::get<1>(step))
                                 : take_step(step, values));
  }
  return values;
}

std::string_view type_of_last(const std::vector<Step>& steps) {
  const auto stand_in = [](bool is_number, std::string_view word) -> Expression {
    if (!is_number) return astype(0, parse_dtype(word));
    return word == "bool" ? Expression{false} : word == "int" ? Expression{0} : Expression{0.0};
  };
  return to_string(take_steps(steps, stand_in).at(steps.size() - 1).dtype());
}

void create_fused(FusedFunction* function, std::vector<Step> steps,
                  std::vector<std::size_t> results) {
  new (function) FusedFunction{
      [steps = std::move(steps), results = std::move(results)](std::span<const Expression> given) {
        const std::vector<Expression> arguments(given.begin(), given.end());
        std::size_t next = 0;
        const auto values = take_steps(steps, [&](const auto&...) { return arguments.at(next++); });
        return map_each(results, [&](std::size_t position) { return values.at(position); });
      }};
}

std::vector<Tensor> run_fused(const FusedFunction& function, const Stream& stream,
                              const std::optional<std::vector<Tensor>>& outs,
                              const std::vector<TensorOrNumber>& arguments) {
  if (!outs) return function.run(stream, arguments);
  function.run_into(stream, *outs, arguments);
  return *outs;
}

}  // namespace

void bind_formulas(nb::module_& module) {
  using Operand = TensorOrNumber;
  module.def("map_one", &run_elementwise<Operand>, without_gil);
  module.def("map_two", &run_elementwise<Operand, Operand>, without_gil);
  module.def("map_three", &run_elementwise<Operand, Operand, Operand>, without_gil);
  module.def("reduce", &run_reduction, without_gil);
  module.def("softmax", &run_softmax, without_gil);
  module.def("norm", &run_norm, without_gil);
  module.def("result_type", [](std::string_view a, std::string_view b) {
    return to_string(result_type(parse_dtype(a), parse_dtype(b)));
  });

  module.def("type_and_shape", [](const Tensor& tensor) {
    return std::pair{to_string(tensor.dtype()), tuple_of(tensor.shape())};
  });
  module.def("type_of_last", &type_of_last);
  nb::class_<FusedFunction>(module, "FusedFunction")
      .def("__init__", &create_fused)
      .def("run", &run_fused, without_gil);
}

}  // namespace cubedock::python
