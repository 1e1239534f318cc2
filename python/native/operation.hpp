// What the bindings of operations share. Each is called by `operate`, of _operate.py, with a
// stream, an optional result, its operands and its settings.
#pragma once

#include "binding.hpp"

#include <cubedock/number.hpp>

namespace cubedock::python {

using OptionalTensor = std::optional<Tensor>;

inline std::optional<DType> parse_optional_dtype(const std::optional<std::string>& word) {
  return word ? std::optional{parse_dtype(*word)} : std::nullopt;
}

/// Calls an operation's form `Into` if there is an `out`, and otherwise its form `New`.
template <auto New, auto Into, class... Arguments>
Tensor into_or_new(const Stream& stream, const OptionalTensor& out, const Arguments&... arguments) {
  if (!out) return New(stream, arguments...);
  Into(stream, *out, arguments...);
  return *out;
}

}  // namespace cubedock::python

/// For the operands that `operate` calls weak.
template <>
struct nanobind::detail::type_caster<cubedock::TensorOrNumber> {
  using Value = cubedock::TensorOrNumber;
  template <class>
  using Cast = const Value&;
  static constexpr auto Name =
      make_caster<cubedock::Tensor>::Name + const_name(" | bool | int | float");

  bool from_python(handle source, std::uint8_t /*flags*/, cleanup_list* /*cleanup*/) noexcept {
    if (PyBool_Check(source.ptr())) return take<bool>(source);
    if (PyLong_Check(source.ptr())) return take<std::int64_t>(source);
    if (PyFloat_Check(source.ptr())) return take<double>(source);
    const cubedock::Tensor* tensor = nullptr;
    if (!try_cast(source, tensor, false) || tensor == nullptr) return false;
    value = *tensor;
    return true;
  }
  template <class>
  static constexpr bool can_cast() {
    return true;
  }
  explicit operator const Value&() const { return value; }

  Value value{false};

 private:
  template <class Number>
  bool take(handle source) noexcept {
    Number number{};
    if (!try_cast(source, number)) return false;
    value = number;
    return true;
  }
};
