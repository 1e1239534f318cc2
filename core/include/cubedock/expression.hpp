// What a fused function computes with. See fusion.hpp.
#pragma once

#include <cubedock/dtype.hpp>
#include <cubedock/export.hpp>
#include <cubedock/number.hpp>

#include <memory>
#include <type_traits>
#include <utility>

namespace cubedock {

namespace detail {
struct Term;
}

/// Stands for a tensor or a number while a fused function is traced. The elementwise functions, the
/// reductions and the norms each have a form that takes expressions, and no stream.
class CUBEDOCK_API Expression {
 public:
  template <class T>
    requires std::is_arithmetic_v<T>
  Expression(T number) : term_(constant(number)) {}  // NOLINT(google-explicit-constructor)

  [[nodiscard]] DType dtype() const;

 private:
  friend detail::Access;
  friend detail::Term;
  explicit Expression(std::shared_ptr<const detail::Term> term) : term_(std::move(term)) {}
  static std::shared_ptr<const detail::Term> constant(const TensorOrNumber& number);

  std::shared_ptr<const detail::Term> term_;
};

/// Converts as `element_cast` does. No other step of a fused function rounds to a narrow float.
[[nodiscard]] CUBEDOCK_API Expression astype(const Expression& x, DType dtype);

}  // namespace cubedock
