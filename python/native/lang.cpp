// The kernel language. The package's `lang` folder interprets Python with these parts.
#include "lang.hpp"

#include <map>

namespace cubedock::python {
namespace {

using lang::Operand;
using AnyValue = lang::Value<>;
using AnyTensor = lang::Tensor<>;
using Operands = std::vector<Operand>;

Operand to_operand(nb::handle operand) {
  if (nb::isinstance<AnyValue>(operand)) return nb::cast<const AnyValue&>(operand);
  return to_number(operand);
}

Operands to_operands(const nb::list& operands) { return map_each(operands, to_operand); }

// clang-format off
#define CUBEDOCK_NAMED(name) {#name, &lang::name}
#define CUBEDOCK_SYMBOL(symbol) {#symbol, &lang::operator symbol}
// clang-format on

AnyValue apply_function(std::string_view name, const nb::list& operands) {
  using In = const Operand&;
  static const std::map<std::string_view, AnyValue (*)(In)> unary{
      CUBEDOCK_SYMBOL(-),         CUBEDOCK_SYMBOL(~),
      CUBEDOCK_NAMED(abs),        CUBEDOCK_NAMED(sqrt),
      CUBEDOCK_NAMED(floor),      CUBEDOCK_NAMED(ceil),
      CUBEDOCK_NAMED(trunc),      CUBEDOCK_NAMED(round),
      CUBEDOCK_NAMED(count_ones), CUBEDOCK_NAMED(leading_zeros),
      CUBEDOCK_NAMED(vector_sum), CUBEDOCK_NAMED(cube_sum),
      CUBEDOCK_NAMED(cube_min),   CUBEDOCK_NAMED(cube_max),
      CUBEDOCK_NAMED(plane_sum),  CUBEDOCK_NAMED(plane_min),
      CUBEDOCK_NAMED(plane_max),  CUBEDOCK_NAMED(plane_any),
      CUBEDOCK_NAMED(plane_all),  CUBEDOCK_NAMED(plane_ballot),
      CUBEDOCK_NAMED(exp),        CUBEDOCK_NAMED(exp2),
      CUBEDOCK_NAMED(expm1),      CUBEDOCK_NAMED(log),
      CUBEDOCK_NAMED(log2),       CUBEDOCK_NAMED(log10),
      CUBEDOCK_NAMED(log1p),      CUBEDOCK_NAMED(rsqrt),
      CUBEDOCK_NAMED(sin),        CUBEDOCK_NAMED(cos),
      CUBEDOCK_NAMED(tan),        CUBEDOCK_NAMED(asin),
      CUBEDOCK_NAMED(acos),       CUBEDOCK_NAMED(atan),
      CUBEDOCK_NAMED(sinh),       CUBEDOCK_NAMED(cosh),
      CUBEDOCK_NAMED(tanh),       CUBEDOCK_NAMED(asinh),
      CUBEDOCK_NAMED(acosh),      CUBEDOCK_NAMED(atanh),
      CUBEDOCK_NAMED(erf),        CUBEDOCK_NAMED(isnan),
      CUBEDOCK_NAMED(isinf),      CUBEDOCK_NAMED(isfinite)};
  static const std::map<std::string_view, AnyValue (*)(In, In)> binary{
      CUBEDOCK_SYMBOL(+),        CUBEDOCK_SYMBOL(-),
      CUBEDOCK_SYMBOL(*),        CUBEDOCK_SYMBOL(/),
      CUBEDOCK_SYMBOL(&),        CUBEDOCK_SYMBOL(|),
      CUBEDOCK_SYMBOL(^),        CUBEDOCK_SYMBOL(<<),
      CUBEDOCK_SYMBOL(>>),       CUBEDOCK_SYMBOL(==),
      CUBEDOCK_SYMBOL(!=),       CUBEDOCK_SYMBOL(<),
      CUBEDOCK_SYMBOL(<=),       CUBEDOCK_SYMBOL(>),
      CUBEDOCK_SYMBOL(>=),       CUBEDOCK_NAMED(floor_divide),
      CUBEDOCK_NAMED(remainder), CUBEDOCK_NAMED(minimum),
      CUBEDOCK_NAMED(maximum),   CUBEDOCK_NAMED(plane_shuffle),
      CUBEDOCK_NAMED(pow),       CUBEDOCK_NAMED(atan2),
      CUBEDOCK_NAMED(hypot),     CUBEDOCK_NAMED(fmod),
      CUBEDOCK_NAMED(copysign)};
  static const std::map<std::string_view, AnyValue (*)(In, In, In)> ternary{
      CUBEDOCK_NAMED(select), CUBEDOCK_NAMED(fma), CUBEDOCK_NAMED(packed_dot)};

  const Operands x = to_operands(operands);
  if (name == "vector") return lang::vector(x);
  if (x.size() == 1) return unary.at(name)(x[0]);
  if (x.size() == 2) return binary.at(name)(x[0], x[1]);
  return ternary.at(name)(x.at(0), x.at(1), x.at(2));
}

AnyValue apply_atomic(const AnyTensor& tensor, std::string_view name, const nb::list& indices,
                      const nb::list& operands) {
  static const std::map<std::string_view, AnyValue (*)(const lang::Element&, const Operand&)> table{
      CUBEDOCK_NAMED(atomic_add),     CUBEDOCK_NAMED(atomic_min), CUBEDOCK_NAMED(atomic_max),
      CUBEDOCK_NAMED(atomic_and),     CUBEDOCK_NAMED(atomic_or),  CUBEDOCK_NAMED(atomic_xor),
      CUBEDOCK_NAMED(atomic_exchange)};
  const lang::Element element = tensor.at(to_operands(indices));
  const Operands x = to_operands(operands);
  return x.size() == 2 ? lang::atomic_compare_exchange(element, x[0], x[1])
                       : table.at(name)(element, x.at(0));
}

#undef CUBEDOCK_NAMED
#undef CUBEDOCK_SYMBOL

template <lang::Index (*Function)(lang::Axis, lang::Where)>
AnyValue along_axis(lang::Axis axis) {
  return Function(axis, lang::Where::current());
}

template <lang::Index (*Function)()>
AnyValue in_plane() {
  return Function();
}

void bind_values(nb::module_& module) {
  nb::class_<AnyValue>(module, "LangValue")
      .def("dtype", [](const AnyValue& x) { return to_string(x.dtype()); })
      .def("width", &AnyValue::width)
      .def("element", [](const AnyValue& x, std::size_t index) { return x.element(index); })
      .def("constant", &AnyValue::constant);

  using Variable = lang::Variable<>;
  nb::class_<Variable>(module, "LangVariable")
      .def("__init__", [](Variable* self, const AnyValue& x) { new (self) Variable{Operand{x}}; })
      .def("read", [](const Variable& self) { return AnyValue{Operand{self}}; })
      .def("write", [](Variable& self, const AnyValue& x) { self = Operand{x}; });

  module.def("apply", &apply_function);
  module.def("convert", [](nb::handle x, std::string_view dtype) {
    return AnyValue{to_operand(x), parse_dtype(dtype)};
  });
  module.def("cast", [](nb::handle x, std::string_view dtype) {
    return lang::cast(to_operand(x), parse_dtype(dtype));
  });
  module.def("bit_cast", [](nb::handle x, std::string_view dtype) {
    return lang::bit_cast(to_operand(x), parse_dtype(dtype));
  });

  module.def("unit_pos", &along_axis<lang::unit_pos>, "axis"_a.none());
  module.def("cube_pos", &along_axis<lang::cube_pos>, "axis"_a.none());
  module.def("absolute_pos", &along_axis<lang::absolute_pos>, "axis"_a.none());
  module.def("cube_count", &along_axis<lang::cube_count>, "axis"_a.none());
  module.def("cube_size", &along_axis<lang::cube_size>, "axis"_a.none());
  module.def("plane_size", &in_plane<lang::plane_size>);
  module.def("plane_pos", &in_plane<lang::plane_pos>);
  module.def("lane_pos", &in_plane<lang::lane_pos>);
}

void bind_arrays(nb::module_& module) {
  nb::class_<AnyTensor>(module, "LangArray")
      .def("dtype", [](const AnyTensor& x) { return to_string(x.dtype()); })
      .def("rank", &AnyTensor::rank)
      .def("shape", [](const AnyTensor& x, int axis) -> AnyValue { return x.shape(axis); })
      .def("stride", [](const AnyTensor& x, int axis) -> AnyValue { return x.stride(axis); })
      .def("size", [](const AnyTensor& x) -> AnyValue { return x.size(); })
      .def("transposed", [](const AnyTensor& x) { return x.transposed(); })
      .def("load",
           [](const AnyTensor& x, const nb::list& indices, std::size_t width) -> AnyValue {
             return x.at(to_operands(indices), width);
           })
      .def("store", [](const AnyTensor& x, const nb::list& indices, std::size_t width,
                       nb::handle value) { x.at(to_operands(indices), width) = to_operand(value); })
      .def("atomic", &apply_atomic);
  module.def("shared", [](std::string_view dtype, const nb::list& shape) {
    return lang::shared(parse_dtype(dtype), to_operands(shape));
  });
  module.def("local", [](std::string_view dtype, const nb::list& shape) {
    return lang::local(parse_dtype(dtype), to_operands(shape));
  });

  using lang::Tile;
  module.attr("tile_size") = lang::tile_size;
  nb::class_<Tile>(module, "LangTile")
      .def_static("full", [](nb::handle value) { return Tile{to_operand(value)}; })
      .def_static("load", [](const AnyTensor& x,
                             const nb::list& indices) { return Tile{x, to_operands(indices)}; })
      .def("add_product", [](Tile& sum, const Tile& a, const Tile& b) { sum.add_product(a, b); })
      .def("store", [](const Tile& sum, const AnyTensor& x, const nb::list& indices) {
        sum.store(x, to_operands(indices));
      });
}

void bind_control(nb::module_& module) {
  module.def(
      "when",
      [](nb::handle condition, nb::handle then, nb::handle otherwise) {
        lang::when(
            to_operand(condition), [&] { then(); },
            otherwise.is_none() ? lang::Body{} : lang::Body{[&] { otherwise(); }});
      },
      "condition"_a, "then"_a, "otherwise"_a.none());
  module.def("loop", [](nb::handle body) { lang::loop([&] { body(); }); });
  module.def("for_range", [](const nb::list& bounds, nb::handle body) {
    const Operands x = to_operands(bounds);
    lang::for_range(x.at(0), x.at(1), x.at(2),
                    [&](const AnyValue& index) { body(nb::cast(index, nb::rv_policy::copy)); });
  });
  module.def("break_loop", [] { lang::break_loop(); });
  module.def("continue_loop", [] { lang::continue_loop(); });
  module.def("leave", [] { lang::leave(); });
  module.def("barrier", [] { lang::barrier(); });
  module.def("plane_barrier", [] { lang::plane_barrier(); });
  module.def("print_values", [](std::string_view format, const nb::list& values) {
    lang::print_values(format, to_operands(values));
  });
  module.def("set_line", &lang::detail::set_line);
}

}  // namespace

void bind_lang(nb::module_& module) {
  bind_values(module);
  bind_arrays(module);
  bind_control(module);
}

}  // namespace cubedock::python
