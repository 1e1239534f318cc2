// What an `Expression` refers to, and the way from expressions to a formula.
#pragma once

#include "formula/formula.hpp"
#include "formula/typing.hpp"

#include <cubedock/expression.hpp>
#include <cubedock/lang/value.hpp>

#include <memory>
#include <span>
#include <vector>

namespace cubedock::detail {

/// A node whose operands are other terms. It never changes.
struct Term {
  formula::Node node;
  std::vector<Expression> operands{};
  bool is_weak = false;  ///< It is made of plain numbers alone.
  /// Of an argument: tells the trace that it belongs to.
  std::shared_ptr<const void> trace{};
  std::size_t depth = 1;

  [[nodiscard]] static const Term& of(const Expression& expression);
  [[nodiscard]] static Expression make(Term term);
};

}  // namespace cubedock::detail

namespace cubedock::formula {

/// Gives a function its arguments, and makes a formula of its results.
class Tracer {
 public:
  [[nodiscard]] Expression tensor(std::size_t operand, DType dtype) const;
  /// The call's scalar of that position.
  [[nodiscard]] Expression number(std::size_t scalar, OperandType type = {DType::F32, true}) const;

  /// Equal terms become one node. Throws for an argument of another tracer.
  [[nodiscard]] Formula finish(std::span<const Expression> results) const;
  [[nodiscard]] Formula finish(const Expression& result) const { return finish({&result, 1}); }

 private:
  std::shared_ptr<const void> trace_ = std::make_shared<char>();
};

[[nodiscard]] lang::Number constant_of(const Node& node);

/// The same number with another type to promote by. A float is not rounded.
[[nodiscard]] Expression retyped(const Expression& x, DType dtype);
/// A reduction as the kernels have it, in the type of x.
[[nodiscard]] Expression reduced(Reducer reducer, std::vector<Expression> operands);

struct Moments {
  Expression mean;
  Expression variance;
};
/// Of floats.
[[nodiscard]] Moments moments_of(const Expression& x, const Expression& correction);

}  // namespace cubedock::formula
