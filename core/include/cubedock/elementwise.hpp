// Functions of each element, under the names of the array API standard.
//
//   Tensor y = add(stream, x, bias);
//   multiply_into(stream, y, y, 0.5);
//
// The operands broadcast, and are promoted to one type. At least one is a tensor. A result that is
// passed in has their shape, and may be exactly one of them. Its type may be any of the result's
// kind or a later one, in the order bool, integer, float.
#pragma once

#include <cubedock/expression.hpp>
#include <cubedock/stream.hpp>
#include <cubedock/vocabulary.hpp>

#include <array>
#include <span>

// clang-format off
/// Each function's enumerator and name, by the number of its operands.
#define CUBEDOCK_ELEMENTWISE_FUNCTIONS(ONE, TWO, THREE)                                            \
  ONE(Abs, abs) ONE(Acos, acos) ONE(Acosh, acosh) ONE(Asin, asin) ONE(Asinh, asinh)                \
  ONE(Atan, atan) ONE(Atanh, atanh) ONE(BitwiseInvert, bitwise_invert) ONE(Ceil, ceil)             \
  ONE(Cos, cos) ONE(Cosh, cosh) ONE(Erf, erf) ONE(Exp, exp) ONE(Exp2, exp2) ONE(Expm1, expm1)      \
  ONE(Floor, floor) ONE(Gelu, gelu) ONE(GeluTanh, gelu_tanh) ONE(IsFinite, isfinite)               \
  ONE(IsInf, isinf) ONE(IsNan, isnan) ONE(Log, log) ONE(Log10, log10) ONE(Log1p, log1p)            \
  ONE(Log2, log2) ONE(LogicalNot, logical_not) ONE(Negative, negative) ONE(Positive, positive)     \
  ONE(Reciprocal, reciprocal) ONE(Relu, relu) ONE(Round, round) ONE(Rsqrt, rsqrt)                  \
  ONE(Sigmoid, sigmoid) ONE(Sign, sign) ONE(SignBit, signbit) ONE(Silu, silu) ONE(Sin, sin)        \
  ONE(Sinh, sinh) ONE(Sqrt, sqrt) ONE(Square, square) ONE(Tan, tan) ONE(Tanh, tanh)                \
  ONE(Trunc, trunc)                                                                                \
  TWO(Add, add) TWO(Atan2, atan2) TWO(BitwiseAnd, bitwise_and)                                     \
  TWO(BitwiseLeftShift, bitwise_left_shift) TWO(BitwiseOr, bitwise_or)                             \
  TWO(BitwiseRightShift, bitwise_right_shift) TWO(BitwiseXor, bitwise_xor)                         \
  TWO(CopySign, copysign) TWO(Divide, divide) TWO(Equal, equal) TWO(FloorDivide, floor_divide)     \
  TWO(Greater, greater) TWO(GreaterEqual, greater_equal) TWO(Hypot, hypot) TWO(Less, less)         \
  TWO(LessEqual, less_equal) TWO(LogAddExp, logaddexp) TWO(LogicalAnd, logical_and)                \
  TWO(LogicalOr, logical_or) TWO(LogicalXor, logical_xor) TWO(Maximum, maximum)                    \
  TWO(Minimum, minimum) TWO(Multiply, multiply) TWO(NextAfter, nextafter)                          \
  TWO(NotEqual, not_equal) TWO(Pow, pow) TWO(Remainder, remainder) TWO(Subtract, subtract)         \
  THREE(Clip, clip) THREE(Where, where)
// clang-format on

namespace cubedock {

#define CUBEDOCK_ENUMERATOR(Name, name) Name,
enum class Elementwise : std::uint32_t {
  CUBEDOCK_ELEMENTWISE_FUNCTIONS(CUBEDOCK_ENUMERATOR, CUBEDOCK_ENUMERATOR, CUBEDOCK_ENUMERATOR)
};
#undef CUBEDOCK_ENUMERATOR

#define CUBEDOCK_WORD(Name, name) , #name
constexpr std::string_view to_string(Elementwise function) {
  return detail::name_of(
      function CUBEDOCK_ELEMENTWISE_FUNCTIONS(CUBEDOCK_WORD, CUBEDOCK_WORD, CUBEDOCK_WORD));
}
#undef CUBEDOCK_WORD

/// The type in which tensors of these two types are combined.
[[nodiscard]] CUBEDOCK_API DType result_type(DType a, DType b);

/// Any of the functions, by its enumerator.
[[nodiscard]] CUBEDOCK_API Tensor elementwise(const Stream& stream, Elementwise function,
                                              std::span<const TensorOrNumber> operands);
CUBEDOCK_API void elementwise_into(const Stream& stream, const Tensor& y, Elementwise function,
                                   std::span<const TensorOrNumber> operands);
[[nodiscard]] CUBEDOCK_API Expression elementwise(Elementwise function,
                                                  std::span<const Expression> operands);

// NOLINTBEGIN(bugprone-macro-parentheses)
#define CUBEDOCK_FORMS(Name, name, PARAMETERS, ...)                                            \
  [[nodiscard]] inline Tensor name(const Stream& stream, PARAMETERS(TensorOrNumber)) {         \
    return elementwise(stream, Elementwise::Name, std::array{__VA_ARGS__});                    \
  }                                                                                            \
  inline void name##_into(const Stream& stream, const Tensor& y, PARAMETERS(TensorOrNumber)) { \
    elementwise_into(stream, y, Elementwise::Name, std::array{__VA_ARGS__});                   \
  }                                                                                            \
  [[nodiscard]] inline Expression name(PARAMETERS(Expression)) {                               \
    return elementwise(Elementwise::Name, std::array{__VA_ARGS__});                            \
  }
#define CUBEDOCK_A(Type) const Type& a
#define CUBEDOCK_AB(Type) const Type &a, const Type &b
#define CUBEDOCK_ABC(Type) const Type &a, const Type &b, const Type &c
#define CUBEDOCK_ONE(Name, name) CUBEDOCK_FORMS(Name, name, CUBEDOCK_A, a)
#define CUBEDOCK_TWO(Name, name) CUBEDOCK_FORMS(Name, name, CUBEDOCK_AB, a, b)
#define CUBEDOCK_THREE(Name, name) CUBEDOCK_FORMS(Name, name, CUBEDOCK_ABC, a, b, c)
// NOLINTEND(bugprone-macro-parentheses)
CUBEDOCK_ELEMENTWISE_FUNCTIONS(CUBEDOCK_ONE, CUBEDOCK_TWO, CUBEDOCK_THREE)
#undef CUBEDOCK_FORMS
#undef CUBEDOCK_A
#undef CUBEDOCK_AB
#undef CUBEDOCK_ABC
#undef CUBEDOCK_ONE
#undef CUBEDOCK_TWO
#undef CUBEDOCK_THREE

namespace detail {

/// So that the operators below never take part where neither side is an expression.
template <class A, class B>
concept MeetsExpression =
    (std::is_same_v<A, Expression> || std::is_same_v<B, Expression>) &&
    std::is_convertible_v<A, Expression> && std::is_convertible_v<B, Expression>;

}  // namespace detail

#define CUBEDOCK_OPERATOR(symbol, name)                              \
  template <class A, detail::MeetsExpression<A> B>                   \
  [[nodiscard]] Expression operator symbol(const A& a, const B& b) { \
    return name(Expression{a}, Expression{b});                       \
  }
CUBEDOCK_OPERATOR(+, add)
CUBEDOCK_OPERATOR(-, subtract)
CUBEDOCK_OPERATOR(*, multiply)
CUBEDOCK_OPERATOR(/, divide)
CUBEDOCK_OPERATOR(&, bitwise_and)
CUBEDOCK_OPERATOR(|, bitwise_or)
CUBEDOCK_OPERATOR(^, bitwise_xor)
CUBEDOCK_OPERATOR(<<, bitwise_left_shift)
CUBEDOCK_OPERATOR(>>, bitwise_right_shift)
CUBEDOCK_OPERATOR(==, equal)
CUBEDOCK_OPERATOR(!=, not_equal)
CUBEDOCK_OPERATOR(<, less)
CUBEDOCK_OPERATOR(<=, less_equal)
CUBEDOCK_OPERATOR(>, greater)
CUBEDOCK_OPERATOR(>=, greater_equal)
#undef CUBEDOCK_OPERATOR

[[nodiscard]] inline Expression operator-(const Expression& x) { return negative(x); }
[[nodiscard]] inline Expression operator~(const Expression& x) { return bitwise_invert(x); }

}  // namespace cubedock
