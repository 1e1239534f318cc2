// Plain numbers, where an operation takes one in place of a tensor.
#pragma once

#include <cubedock/tensor.hpp>

#include <cstdint>
#include <type_traits>
#include <variant>

namespace cubedock {

/// A tensor or a number, for the length of a call. A number takes the type of the tensor that it
/// meets, unless that would lose its kind: a float with integers gives f32.
struct TensorOrNumber {
  // NOLINTBEGIN(google-explicit-constructor)
  TensorOrNumber(const Tensor& given) : tensor(&given) {}
  template <class T>
    requires std::is_arithmetic_v<T>
  TensorOrNumber(T given) {
    if constexpr (std::is_same_v<T, bool>) {
      number = given;
    } else if constexpr (std::is_integral_v<T>) {
      number = static_cast<std::int64_t>(given);
    } else {
      number = static_cast<double>(given);
    }
  }
  // NOLINTEND(google-explicit-constructor)

  const Tensor* tensor = nullptr;
  std::variant<bool, std::int64_t, double> number{};
};

}  // namespace cubedock
