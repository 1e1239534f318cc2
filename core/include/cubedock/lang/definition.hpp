// What a kernel is made from: a function, and what each of its parameters takes.
#pragma once

#include <cubedock/lang/tensor.hpp>

#include <functional>
#include <string>
#include <utility>
#include <vector>

namespace cubedock::lang {

struct KernelOptions {
  /// Without checks, an index that is out of bounds may read or write any memory.
  bool check_bounds = true;
};

struct ParameterType {
  enum class Kind : std::uint8_t {
    Any,  ///< A tensor or a value, whichever the launch gives.
    Tensor,
    Value,
    Constant,  ///< A number that the function gets as it is. Each one is traced and compiled anew.
  };

  Kind kind = Kind::Any;
  /// A value that has none, and is given a plain number, takes its type as a literal does.
  std::optional<DType> dtype{};
  std::string name{};  ///< For messages.
};

using Parameter = std::variant<Tensor<>, Value<>, Number>;

struct Definition {
  std::string name{};
  std::vector<ParameterType> parameters{};
  std::function<void(std::span<const Parameter>)> function{};
  KernelOptions options{};
  /// For an error that belongs to no line of the function.
  std::string file{};
  std::uint32_t line = 0;
};

namespace detail {

/// A C++ parameter of a plain type is a constant.
template <class T>
struct Declared {
  static_assert(std::is_arithmetic_v<T> || std::is_enum_v<T>,
                "a kernel takes lang::Tensor, lang::Value, and numbers or enums as constants");
  using Stored = typename std::conditional_t<std::is_enum_v<T>, std::underlying_type<T>,
                                             std::type_identity<T>>::type;

  static ParameterType type() {
    constexpr DType dtype = std::is_same_v<Stored, bool> ? DType::Bool
                            : std::is_integral_v<Stored> ? DType::I64
                                                         : DType::F64;
    return {ParameterType::Kind::Constant, dtype};
  }
  static T get(const Parameter& parameter) {
    return std::visit(
        [](auto number) {
          const auto stored = static_cast<Stored>(number);
          if (std::is_integral_v<Stored> && static_cast<decltype(number)>(stored) != number) {
            throw Error(ErrorCode::InvalidArgument,
                        "the constant " + std::to_string(number) + " does not fit its parameter");
          }
          return static_cast<T>(stored);
        },
        std::get<Number>(parameter));
  }
};

template <class T>
struct Declared<Tensor<T>> {
  static ParameterType type() { return {ParameterType::Kind::Tensor, dtype_or_any<T>()}; }
  static Tensor<T> get(const Parameter& parameter) { return std::get<Tensor<>>(parameter); }
};

template <class T>
struct Declared<Value<T>> {
  static ParameterType type() { return {ParameterType::Kind::Value, dtype_or_any<T>()}; }
  static Value<T> get(const Parameter& parameter) { return std::get<Value<>>(parameter); }
};

template <class... Types>
Definition define(std::string name, std::function<void(Types...)> function, KernelOptions options,
                  Where where) {
  auto call = [function = std::move(function)]([[maybe_unused]] std::span<const Parameter> given) {
    [&]<std::size_t... Position>(std::index_sequence<Position...>) {
      function(Declared<std::remove_cvref_t<Types>>::get(given[Position])...);
    }(std::index_sequence_for<Types...>{});
  };
  return {std::move(name),   {Declared<std::remove_cvref_t<Types>>::type()...},
          std::move(call),   options,
          where.file_name(), where.line()};
}

}  // namespace detail
}  // namespace cubedock::lang
