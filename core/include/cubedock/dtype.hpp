// Element types, and host values of those that C++ lacks.
#pragma once

#include <cubedock/error.hpp>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <limits>
#include <string_view>
#include <type_traits>

namespace cubedock {

enum class DType : std::uint32_t { F32, F16, BF16, F64, E4M3, I8, I32, Bool, U8, U32, I64 };

inline constexpr std::array all_dtypes{DType::F32,  DType::F16, DType::BF16, DType::F64,
                                       DType::E4M3, DType::I8,  DType::I32,  DType::Bool,
                                       DType::U8,   DType::U32, DType::I64};

namespace detail {

/// A type with values that a double cannot hold.
template <class T>
concept WiderThanDouble =
    std::is_arithmetic_v<T> && std::numeric_limits<T>::digits > std::numeric_limits<double>::digits;

/// Of the two doubles around an inexact value, the odd one. That is never a tie or a whole number
/// to a narrower type, so converting it gives what converting the value itself would.
template <WiderThanDouble Wide>
constexpr double round_to_odd(Wide value) {
  const auto exact = static_cast<long double>(value);
  const auto nearest = static_cast<double>(exact);
  if (nearest == exact || exact != exact) return nearest;
  const bool is_further_out = (nearest > exact) == (exact > 0);
  return std::bit_cast<double>((std::bit_cast<std::uint64_t>(nearest) - is_further_out) | 1);
}

/// A binary float narrower than f32. A `Saturating` format has no infinity.
template <class Bits, int ExponentBits, int MantissaBits, bool Saturating>
struct SmallFloat {
  Bits bits;

  SmallFloat() = default;
  /// Rounds to nearest even.
  constexpr explicit SmallFloat(double value) : bits(encode(value)) {}
  template <WiderThanDouble Wide>
  constexpr explicit SmallFloat(Wide value) : SmallFloat(round_to_odd(value)) {}

  constexpr operator float() const {  // NOLINT(google-explicit-constructor): it is exact
    const std::uint32_t magnitude = bits & (sign_bit - 1);
    float value = 0;
    if (magnitude > largest) {
      value = !Saturating && magnitude == largest + 1 ? std::numeric_limits<float>::infinity()
                                                      : std::numeric_limits<float>::quiet_NaN();
    } else {
      // Placed in an f32's fields, the value is too small by the difference of the biases.
      value = std::bit_cast<float>(magnitude << (23 - MantissaBits)) *
              std::bit_cast<float>(std::uint32_t{254 - bias} << 23);
    }
    return (bits & sign_bit) != 0 ? -value : value;
  }

 private:
  static constexpr int bias = (1 << (ExponentBits - 1)) - 1;
  static constexpr std::uint32_t sign_bit = 1U << (ExponentBits + MantissaBits);
  static constexpr std::uint32_t largest =
      Saturating ? sign_bit - 2 : sign_bit - (1U << MantissaBits) - 1;

  static constexpr Bits encode(double value) {
    const auto raw = std::bit_cast<std::uint64_t>(value);
    const std::uint32_t sign = raw >> 63 != 0 ? sign_bit : 0;
    if (value != value) return static_cast<Bits>(sign | (sign_bit - 1));

    const int exponent = static_cast<int>(raw >> 52 & 0x7ff) - 1023 + bias;
    const int dropped = 52 - MantissaBits + std::max(1 - exponent, 0);
    if (dropped > 53) return static_cast<Bits>(sign);
    const std::uint64_t significand = (raw & ((1ULL << 52) - 1)) | 1ULL << 52;
    const std::uint64_t odd = significand >> dropped & 1;
    const std::uint64_t rounded = (significand + (1ULL << (dropped - 1)) - 1 + odd) >> dropped;
    // The leading bit, and any carry out of the rounding, add themselves to the exponent.
    const std::uint64_t magnitude =
        (static_cast<std::uint64_t>(std::max(exponent - 1, 0)) << MantissaBits) + rounded;
    return static_cast<Bits>(sign |
                             std::min<std::uint64_t>(magnitude, largest + (Saturating ? 0 : 1)));
  }
};

}  // namespace detail

using Float16 = detail::SmallFloat<std::uint16_t, 5, 10, false>;
using BFloat16 = detail::SmallFloat<std::uint16_t, 8, 7, false>;
using Float8E4M3 = detail::SmallFloat<std::uint8_t, 4, 3, true>;

/// Calls `function(T{})`, where T is the host type of `dtype`.
template <class Function>
constexpr decltype(auto) visit_dtype(DType dtype, const Function& function) {
  switch (dtype) {
    case DType::F32: return function(float{});
    case DType::F16: return function(Float16{});
    case DType::BF16: return function(BFloat16{});
    case DType::F64: return function(double{});
    case DType::E4M3: return function(Float8E4M3{});
    case DType::I8: return function(std::int8_t{});
    case DType::I32: return function(std::int32_t{});
    case DType::Bool: return function(bool{});
    case DType::U8: return function(std::uint8_t{});
    case DType::U32: return function(std::uint32_t{});
    case DType::I64: return function(std::int64_t{});
  }
  throw Error(ErrorCode::Unsupported,
              "unknown element type " + std::to_string(static_cast<std::uint32_t>(dtype)));
}

/// The element type whose host type is T.
template <class T>
inline constexpr DType dtype_of = *std::find_if(all_dtypes.begin(), all_dtypes.end(), [](DType d) {
  return visit_dtype(d, []<class U>(U) { return std::is_same_v<std::remove_cv_t<T>, U>; });
});

constexpr std::uint64_t size_of(DType dtype) {
  return visit_dtype(dtype, [](auto element) { return sizeof element; });
}

constexpr std::string_view to_string(DType dtype) {
  constexpr std::array<std::string_view, all_dtypes.size()> names{
      "f32", "f16", "bf16", "f64", "e4m3", "i8", "i32", "bool", "u8", "u32", "i64"};
  return names.at(static_cast<std::size_t>(dtype));
}

constexpr bool is_float(DType dtype) { return dtype <= DType::E4M3; }
constexpr bool is_integer(DType dtype) { return !is_float(dtype) && dtype != DType::Bool; }

/// Converts as devices do: floats round once, to nearest even; integers truncate and saturate, and
/// NaN becomes 0. All but zero is true.
template <class T>
constexpr T element_cast(double value) {
  if constexpr (std::is_same_v<T, bool>) {
    return value != 0;
  } else if constexpr (std::is_integral_v<T>) {
    using Limits = std::numeric_limits<T>;
    if (value != value) return 0;
    if (value >= static_cast<double>(Limits::max())) return Limits::max();
    return static_cast<T>(std::max<double>(value, Limits::min()));
  } else {
    return static_cast<T>(value);
  }
}

template <class T, detail::WiderThanDouble Wide>
constexpr T element_cast(Wide value) {
  if constexpr (std::is_floating_point_v<T> || std::is_same_v<T, bool>) {
    return static_cast<T>(value);
  } else if constexpr (std::is_integral_v<T>) {
    using Limits = std::numeric_limits<T>;
    const auto exact = static_cast<long double>(value);
    if (exact != exact) return 0;
    return static_cast<T>(std::clamp<long double>(exact, Limits::min(), Limits::max()));
  } else {
    return T{value};
  }
}

}  // namespace cubedock
