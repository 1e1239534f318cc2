// Memory in a kernel: the tensors that it is given, and its shared and local arrays.
//
// An index below zero or past its extent reads 0, and what is written there is dropped.
#pragma once

#include <cubedock/lang/value.hpp>

#include <array>
#include <vector>

namespace cubedock::lang {

/// What was at a place when it was named. Assigning to it at once, as in `y(i) = 1`, stores there.
class CUBEDOCK_API Element : public Value<> {
 public:
  Element(const Element&) = default;
  ~Element() = default;

  /// A float is converted, and any other change of type needs a cast.
  void operator=(const Operand& value) &&;
  void operator=(const Element& other) && {  // NOLINT(*-self-assignment): it reads, then writes
    static_cast<Element&&>(*this) = Operand{other};
  }

 private:
  friend detail::Access;
  Element(const Value<>& value, detail::Handle place) : Value<>(value), place_(place) {}

  detail::Handle place_;
};

/// A tensor of elements of type T. `Tensor<>` has any type, which is known as the kernel is traced.
template <class T = void>
class Tensor;

template <>
class CUBEDOCK_API Tensor<void> {
 public:
  [[nodiscard]] DType dtype() const;
  [[nodiscard]] std::size_t rank() const;
  /// A negative axis counts from the last. Strides are in elements.
  [[nodiscard]] Index shape(int axis, Where where = Where::current()) const;
  [[nodiscard]] Index stride(int axis, Where where = Where::current()) const;
  /// The number of elements.
  [[nodiscard]] Index size() const;
  /// With the last two axes swapped.
  [[nodiscard]] Tensor transposed(Where where = Where::current()) const;

  /// With an index of any integer type for each axis. With a `width`, it is a vector of so many
  /// neighbours along the last axis, moved as one where their address allows.
  [[nodiscard]] Element at(std::span<const Operand> indices, std::size_t width = 1,
                           Where where = Where::current()) const;

  Element operator()(Where where = Where::current()) const { return at({}, 1, where); }
  template <class... Rest>
  Element operator()(const Operand& first, const Rest&... rest) const {
    return vector(1, first, rest...);
  }
  template <class... Rest>
  [[nodiscard]] Element vector(std::size_t width, const Operand& first, const Rest&... rest) const {
    return at(std::array{first, Operand{rest}...}, width);
  }

 protected:
  void expect(DType dtype, Where where) const;

 private:
  friend detail::Access;
  explicit Tensor(detail::Handle handle) : handle_(handle) {}

  detail::Handle handle_;
};

template <class T>
class Tensor : public Tensor<> {
 public:
  Tensor(const Tensor<>& other, Where where = Where::current())  // NOLINT(*-constructor)
      : Tensor<>(other) {
    expect(dtype_of<T>, where);
  }
};

/// An array that the units of a cube share. Its contents are arbitrary at first. Extents must be
/// known as the kernel is traced.
[[nodiscard]] CUBEDOCK_API Tensor<> shared(DType dtype, const std::vector<Operand>& shape,
                                           Where where = Where::current());
/// An array of each unit's own, of zeros at first.
[[nodiscard]] CUBEDOCK_API Tensor<> local(DType dtype, const std::vector<Operand>& shape,
                                          Where where = Where::current());

template <class T>
[[nodiscard]] Tensor<T> shared(const std::vector<Operand>& shape, Where where = Where::current()) {
  return shared(dtype_of<T>, shape, where);
}
template <class T>
[[nodiscard]] Tensor<T> local(const std::vector<Operand>& shape, Where where = Where::current()) {
  return local(dtype_of<T>, shape, where);
}

/// Each changes an element of a tensor or a shared array in one step, and gives its earlier value.
/// They order no other access. The types are i32, u32, i64, f32 and f64.
CUBEDOCK_API Value<> atomic_add(const Element& element, const Operand& value);
CUBEDOCK_API Value<> atomic_min(const Element& element, const Operand& value);
CUBEDOCK_API Value<> atomic_max(const Element& element, const Operand& value);
CUBEDOCK_API Value<> atomic_and(const Element& element, const Operand& value);
CUBEDOCK_API Value<> atomic_or(const Element& element, const Operand& value);
CUBEDOCK_API Value<> atomic_xor(const Element& element, const Operand& value);
CUBEDOCK_API Value<> atomic_exchange(const Element& element, const Operand& value);
/// Stores `value` only if the element has the bits of `expected`.
CUBEDOCK_API Value<> atomic_compare_exchange(const Element& element, const Operand& expected,
                                             const Operand& value);

}  // namespace cubedock::lang
