// Softmax and the norms as expressions. The functions on tensors run these same formulas.
#include "formula/term.hpp"
#include "support/fail.hpp"

#include <cubedock/normalize.hpp>

namespace cubedock {
namespace {

using formula::Reducer;
using formula::retyped;

void expect_floats(std::string_view name, const Expression& x) {
  if (!is_float(x.dtype())) detail::reject("{} takes floats, not {}", name, to_string(x.dtype()));
}

struct Exponentials {
  Exponentials(std::string_view name, const Expression& x)
      : shifted((expect_floats(name, x), x - formula::reduced(Reducer::Maximum, {x}))),
        each(exp(shifted)),
        total(formula::reduced(Reducer::Exponentials, {x, each})) {}

  Expression shifted, each, total;
};

Expression scaled(std::string_view name, const Expression& unit,
                  const std::optional<Expression>& weight, const std::optional<Expression>& bias) {
  Expression y = unit;
  for (const auto& given : {weight, bias}) {
    if (given && !detail::Term::of(*given).is_weak) expect_floats(name, *given);
  }
  if (weight) y = y * *weight;
  if (bias) y = y + *bias;
  return retyped(y, unit.dtype());
}

}  // namespace

Expression softmax(const Expression& x) {
  const Exponentials exponentials{"softmax", x};
  return exponentials.each * reciprocal(exponentials.total);
}

Expression log_softmax(const Expression& x) {
  const Exponentials exponentials{"log_softmax", x};
  return exponentials.shifted - log(exponentials.total);
}

Expression layer_norm(const Expression& x, const std::optional<Expression>& weight,
                      const std::optional<Expression>& bias, const Expression& eps) {
  expect_floats("layer_norm", x);
  const auto [mean, variance] = formula::moments_of(x, 0);
  return scaled("layer_norm", (x - mean) * rsqrt(variance + eps), weight, bias);
}

Expression rms_norm(const Expression& x, const std::optional<Expression>& weight,
                    const Expression& eps) {
  expect_floats("rms_norm", x);
  return scaled("rms_norm", x * rsqrt(reduce_rows(Reduction::Mean, square(x)) + eps), weight, {});
}

}  // namespace cubedock
