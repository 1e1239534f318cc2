// Values in a kernel, and arithmetic on them.
//
// Both operands of an operator have one type, which a literal takes from the other. Integers wrap.
// A value may be a short vector: operators then work on each element, and repeat a scalar.
#pragma once

#include <cubedock/dtype.hpp>
#include <cubedock/export.hpp>

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <source_location>
#include <span>
#include <type_traits>
#include <variant>

namespace cubedock::lang {

/// The line that an error names. Leave such parameters to their default.
using Where = std::source_location;

/// A number on the host.
using Number = std::variant<bool, std::int64_t, double>;

namespace detail {

struct Access;

/// Names something in the kernel that is being traced.
struct Handle {
  std::uint32_t trace = 0;
  std::uint32_t index = 0;
};

template <class T>
concept SmallFloat =
    std::is_same_v<T, Float16> || std::is_same_v<T, BFloat16> || std::is_same_v<T, Float8E4M3>;

template <class T>
concept HostNumber = std::is_arithmetic_v<T> || SmallFloat<T>;

template <HostNumber T>
constexpr Number to_number(T value) {
  if constexpr (std::is_same_v<T, bool>) {
    return value;
  } else if constexpr (std::is_integral_v<T>) {
    return static_cast<std::int64_t>(value);
  } else {
    return static_cast<double>(value);
  }
}

/// Nothing for `void`, which stands for any type.
template <class T>
constexpr std::optional<DType> dtype_or_any() {
  if constexpr (std::is_void_v<T>) {
    return std::nullopt;
  } else {
    return dtype_of<T>;
  }
}

}  // namespace detail

/// A value of type T. `Value<>` has any type, which is known as the kernel is traced.
template <class T = void>
class Value;
template <class T = void>
class Variable;
class Element;

/// The type of positions, sizes and shapes.
using Index = Value<std::int64_t>;

/// What the language's functions take: a value, what a variable now holds, or a literal.
class CUBEDOCK_API Operand {
 public:
  // NOLINTBEGIN(google-explicit-constructor)
  Operand(const Value<>& value, Where where = Where::current());
  Operand(const Variable<>& variable, Where where = Where::current());
  Operand(Number literal, Where where = Where::current()) : content_(literal), where_(where) {}
  template <detail::HostNumber T>
  Operand(T literal, Where where = Where::current()) : Operand(detail::to_number(literal), where) {}
  // NOLINTEND(google-explicit-constructor)

 private:
  friend detail::Access;
  std::variant<detail::Handle, Number> content_;
  Where where_;
};

template <>
class CUBEDOCK_API Value<void> {
 public:
  /// With no `dtype`, a literal becomes bool, i64 or f32. With one, the rule is that of a store.
  explicit Value(const Operand& operand, std::optional<DType> dtype = std::nullopt);
  Value(const Variable<>& variable, Where where = Where::current())  // NOLINT(*-constructor)
      : Value(Operand{variable, where}) {}
  Value(const Value& other);
  /// What was read, without its place.
  Value(const Element& element);  // NOLINT(google-explicit-constructor)
  /// Gives the name to another value. That happens as the kernel is traced, so it is refused under
  /// a condition or loop that the name is outside of. A `Variable` is for that.
  Value& operator=(const Value& other);

  [[nodiscard]] DType dtype() const;
  /// The elements of a vector; 1 for a scalar.
  [[nodiscard]] std::size_t width() const;
  [[nodiscard]] Value element(std::size_t index, Where where = Where::current()) const;
  /// The number, if it is a scalar that is known as the kernel is traced.
  [[nodiscard]] std::optional<Number> constant() const;

 private:
  friend detail::Access;
  explicit Value(detail::Handle handle);

  detail::Handle handle_;
  std::uint32_t block_ = 0;
};

template <class T>
class Value : public Value<> {
 public:
  template <class Source>
    requires std::is_constructible_v<Operand, const Source&, Where>
  Value(const Source& source, Where where = Where::current())  // NOLINT(*-constructor)
      : Value(Operand{source, where}) {}
  explicit Value(const Operand& operand) : Value<>(operand, dtype_of<T>) {}
};

/// Floats round to nearest even, and e4m3 saturates. A float becomes an integer by truncation, and
/// saturates; NaN becomes 0. An integer becomes a narrower one by wrapping. All but zero is true.
[[nodiscard]] CUBEDOCK_API Value<> cast(const Operand& x, DType dtype);
/// The same bits as another type of the same size.
[[nodiscard]] CUBEDOCK_API Value<> bit_cast(const Operand& x, DType dtype);

template <class T>
[[nodiscard]] Value<T> cast(const Operand& x) {
  return cast(x, dtype_of<T>);
}
template <class T>
[[nodiscard]] Value<T> bit_cast(const Operand& x) {
  return bit_cast(x, dtype_of<T>);
}

/// Joins scalars or vectors of one type, up to 16 elements.
[[nodiscard]] CUBEDOCK_API Value<> vector(std::span<const Operand> elements);
[[nodiscard]] inline Value<> vector(std::initializer_list<Operand> elements) {
  return vector(std::span{elements.begin(), elements.size()});
}
[[nodiscard]] CUBEDOCK_API Value<> vector_sum(const Operand& x);

/// A product of floats that is only added to something may be fused with that addition.
CUBEDOCK_API Value<> operator+(const Operand& a, const Operand& b);
CUBEDOCK_API Value<> operator-(const Operand& a, const Operand& b);
CUBEDOCK_API Value<> operator*(const Operand& a, const Operand& b);
CUBEDOCK_API Value<> operator-(const Operand& x);
/// These two round an integer quotient towards zero, as C++ does. A divisor of zero gives 0.
CUBEDOCK_API Value<> operator/(const Operand& a, const Operand& b);
CUBEDOCK_API Value<> operator%(const Operand& a, const Operand& b);
/// These two round it down, as Python's `//` and `%` do. They take floats too.
[[nodiscard]] CUBEDOCK_API Value<> floor_divide(const Operand& a, const Operand& b);
[[nodiscard]] CUBEDOCK_API Value<> remainder(const Operand& a, const Operand& b);

CUBEDOCK_API Value<> operator&(const Operand& a, const Operand& b);
CUBEDOCK_API Value<> operator|(const Operand& a, const Operand& b);
CUBEDOCK_API Value<> operator^(const Operand& a, const Operand& b);
CUBEDOCK_API Value<> operator~(const Operand& x);
/// The count has any integer type. One that is negative or too large shifts every bit out.
CUBEDOCK_API Value<> operator<<(const Operand& x, const Operand& count);
CUBEDOCK_API Value<> operator>>(const Operand& x, const Operand& count);

CUBEDOCK_API Value<> operator==(const Operand& a, const Operand& b);
CUBEDOCK_API Value<> operator!=(const Operand& a, const Operand& b);
CUBEDOCK_API Value<> operator<(const Operand& a, const Operand& b);
CUBEDOCK_API Value<> operator<=(const Operand& a, const Operand& b);
CUBEDOCK_API Value<> operator>(const Operand& a, const Operand& b);
CUBEDOCK_API Value<> operator>=(const Operand& a, const Operand& b);

/// Both sides are always computed.
CUBEDOCK_API Value<> operator&&(const Operand& a, const Operand& b);
CUBEDOCK_API Value<> operator||(const Operand& a, const Operand& b);
CUBEDOCK_API Value<> operator!(const Operand& x);

[[nodiscard]] CUBEDOCK_API Value<> select(const Operand& condition, const Operand& if_true,
                                          const Operand& if_false);
/// These two give NaN where either operand is NaN. Of two zeros they give either.
[[nodiscard]] CUBEDOCK_API Value<> minimum(const Operand& a, const Operand& b);
[[nodiscard]] CUBEDOCK_API Value<> maximum(const Operand& a, const Operand& b);
[[nodiscard]] CUBEDOCK_API Value<> abs(const Operand& x);

/// a * b + c, rounded once where the device can, and else twice.
[[nodiscard]] CUBEDOCK_API Value<> fma(const Operand& a, const Operand& b, const Operand& c);
[[nodiscard]] CUBEDOCK_API Value<> sqrt(const Operand& x);
[[nodiscard]] CUBEDOCK_API Value<> floor(const Operand& x);
[[nodiscard]] CUBEDOCK_API Value<> ceil(const Operand& x);
[[nodiscard]] CUBEDOCK_API Value<> trunc(const Operand& x);
/// To the nearest whole number, and from a tie to the even one.
[[nodiscard]] CUBEDOCK_API Value<> round(const Operand& x);

/// These two give an i32.
[[nodiscard]] CUBEDOCK_API Value<> count_ones(const Operand& x);
[[nodiscard]] CUBEDOCK_API Value<> leading_zeros(const Operand& x);
/// `sum`, an i32, plus the products of the four bytes of `a` and of `b`. An i32 holds signed bytes,
/// and a u32 unsigned ones.
[[nodiscard]] CUBEDOCK_API Value<> packed_dot(const Operand& a, const Operand& b,
                                              const Operand& sum);

/// A value of each unit that can change under conditions and in loops. It keeps its type and width.
template <>
class CUBEDOCK_API Variable<void> {
 public:
  explicit Variable(const Operand& initial, std::optional<DType> dtype = std::nullopt);
  Variable(const Variable& other, Where where = Where::current())
      : Variable(Operand{other, where}) {}
  Variable(Variable&&) noexcept = default;
  ~Variable() = default;

  /// As in a store, a float is converted, and any other change of type needs a cast.
  void operator=(const Operand& value);
  void operator=(const Variable& other) {  // NOLINT(*-self-assignment): it reads, then writes
    *this = Operand{other};
  }

 private:
  friend detail::Access;
  detail::Handle handle_;
};

template <class T>
class Variable : public Variable<> {
 public:
  template <class Source>
    requires std::is_constructible_v<Operand, const Source&, Where>
  Variable(const Source& initial, Where where = Where::current())  // NOLINT(*-constructor)
      : Variable<>(Operand{initial, where}, dtype_of<T>) {}
  Variable(const Variable&) = default;
  Variable(Variable&&) noexcept = default;
  ~Variable() = default;

  void operator=(const Operand& value) { Variable<>::operator=(value); }
  /// No temporary binds to a volatile reference. One that did would make `v = 1` ambiguous.
  void operator=(const volatile Variable& other) {  // NOLINT(*-self-assignment)
    *this = Operand{const_cast<const Variable&>(other)};
  }
};

namespace detail {

/// A variable, a value, or an element of a tensor.
template <class T>
concept Assignable =
    (std::is_base_of_v<Value<>, std::remove_cvref_t<T>> ||
     std::is_base_of_v<Variable<>, std::remove_cvref_t<T>>) &&
    requires(T&& target, const Value<>& value) { static_cast<T&&>(target) = value; };

}  // namespace detail

#define CUBEDOCK_LANG_COMPOUND(symbol, compound)                  \
  template <detail::Assignable Target>                            \
  void operator compound(Target&& target, const Operand& value) { \
    static_cast<Target&&>(target) = target symbol value;          \
  }
CUBEDOCK_LANG_COMPOUND(+, +=)
CUBEDOCK_LANG_COMPOUND(-, -=)
CUBEDOCK_LANG_COMPOUND(*, *=)
CUBEDOCK_LANG_COMPOUND(/, /=)
CUBEDOCK_LANG_COMPOUND(%, %=)
CUBEDOCK_LANG_COMPOUND(&, &=)
CUBEDOCK_LANG_COMPOUND(|, |=)
CUBEDOCK_LANG_COMPOUND(^, ^=)
CUBEDOCK_LANG_COMPOUND(<<, <<=)
CUBEDOCK_LANG_COMPOUND(>>, >>=)
#undef CUBEDOCK_LANG_COMPOUND

}  // namespace cubedock::lang
