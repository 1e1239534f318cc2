// Reductions along any axes, under the names of the array API standard.
//
//   Tensor totals = sum(stream, x, {.axis = 0});
//
// Floats that are narrower than f32 are accumulated in f32.
#pragma once

#include <cubedock/expression.hpp>
#include <cubedock/stream.hpp>
#include <cubedock/vocabulary.hpp>

#include <initializer_list>
#include <optional>
#include <utility>
#include <vector>

/// Each reduction's enumerator and name. `stddev` is the standard's `std`.
#define CUBEDOCK_REDUCTIONS(EACH) \
  EACH(Sum, sum)                  \
  EACH(Prod, prod)                \
  EACH(Mean, mean)                \
  EACH(Var, var)                  \
  EACH(Std, stddev)               \
  EACH(Min, min)                  \
  EACH(Max, max)                  \
  EACH(ArgMin, argmin)            \
  EACH(ArgMax, argmax)            \
  EACH(Any, any)                  \
  EACH(All, all)

namespace cubedock {

#define CUBEDOCK_ENUMERATOR(Name, name) Name,
enum class Reduction : std::uint32_t { CUBEDOCK_REDUCTIONS(CUBEDOCK_ENUMERATOR) };
#undef CUBEDOCK_ENUMERATOR

constexpr std::string_view to_string(Reduction reduction) {
  return detail::name_of(reduction, "sum", "prod", "mean", "var", "std", "min", "max", "argmin",
                         "argmax", "any", "all");
}

/// One axis, several, or by default all. A negative one counts from the last.
struct Axes {
  Axes() = default;
  // NOLINTBEGIN(google-explicit-constructor)
  Axes(int axis) : listed(std::vector{axis}) {}
  Axes(std::initializer_list<int> axes) : listed(axes) {}
  Axes(std::vector<int> axes) : listed(std::move(axes)) {}
  // NOLINTEND(google-explicit-constructor)

  std::optional<std::vector<int>> listed{};
};

struct ReduceOptions {
  /// `argmin` and `argmax` count through several in row-major order, and give the first.
  Axes axis{};
  bool keepdims = false;  ///< Whether those axes stay in the result, with an extent of 1.
  /// The elements are converted to it first. Without it, `sum` and `prod` of integers are i64.
  std::optional<DType> dtype{};
  double correction = 0;  ///< `var` and `stddev` divide by the count less this.
};

/// Any of the reductions, by its enumerator. `y` may have another type, as in elementwise.hpp.
[[nodiscard]] CUBEDOCK_API Tensor reduce(const Stream& stream, Reduction reduction, const Tensor& x,
                                         const ReduceOptions& options = {});
CUBEDOCK_API void reduce_into(const Stream& stream, const Tensor& y, Reduction reduction,
                              const Tensor& x, const ReduceOptions& options = {});
/// In a fused function, the options must have `{.axis = -1, .keepdims = true}`.
[[nodiscard]] CUBEDOCK_API Expression reduce(Reduction reduction, const Expression& x,
                                             const ReduceOptions& options);
/// The same, with a correction that may be an argument.
[[nodiscard]] CUBEDOCK_API Expression reduce_rows(Reduction reduction, const Expression& x,
                                                  const Expression& correction = 0);

#define CUBEDOCK_FORMS(Name, name)                                                               \
  [[nodiscard]] inline Tensor name(const Stream& stream, const Tensor& x,                        \
                                   const ReduceOptions& options = {}) {                          \
    return reduce(stream, Reduction::Name, x, options);                                          \
  }                                                                                              \
  inline void name##_into(const Stream& stream, const Tensor& y, const Tensor& x,                \
                          const ReduceOptions& options = {}) {                                   \
    reduce_into(stream, y, Reduction::Name, x, options);                                         \
  }                                                                                              \
  [[nodiscard]] inline Expression name(const Expression& x, const ReduceOptions& options = {}) { \
    return reduce(Reduction::Name, x, options);                                                  \
  }
CUBEDOCK_REDUCTIONS(CUBEDOCK_FORMS)
#undef CUBEDOCK_FORMS

}  // namespace cubedock
