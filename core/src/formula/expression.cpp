// The functions that take expressions.
#include "formula/term.hpp"
#include "support/fail.hpp"

#include <boost/container/small_vector.hpp>

namespace cubedock {

using detail::Term;
using formula::Node;
using formula::Reducer;

namespace {

bool is_leaf_number(const Term& term) {
  return term.node.kind == Node::Kind::Number || term.node.kind == Node::Kind::Constant;
}

formula::OperandType operand_type(const Expression& x) {
  const Term& term = Term::of(x);
  formula::OperandType type{x.dtype(), term.is_weak};
  if (term.node.kind == Node::Kind::Constant && x.dtype() == DType::I64) {
    type.whole = static_cast<std::int64_t>(term.node.bits);
  }
  return type;
}

/// A plain number reaches the kernel in the type that it meets.
Expression meeting(const Expression& x, DType dtype) {
  Term term = Term::of(x);
  if (!term.is_weak || !is_leaf_number(term)) return x;
  if (dtype == DType::Bool && term.node.kind == Node::Kind::Constant) {
    return std::visit([](auto number) { return number != 0; }, formula::constant_of(term.node));
  }
  term.node.dtype = formula::computed_as(dtype);
  return Term::make(std::move(term));
}

/// Rounds a number, so that an element equals the number that it was made from. But e4m3 would
/// saturate, and one that is past its range must stay greater than every element.
Expression as_compared(const Expression& number, DType narrow) {
  const Expression rounded = astype(number, narrow);
  return narrow == DType::E4M3 ? where(abs(number) > 464, number, rounded) : rounded;
}

/// It gives way to a float's type, as a plain number does.
Expression row_length() {
  return Term::make({.node = {Node::Kind::Length, DType::I64}, .is_weak = true});
}

Expression with_elements(const Expression& reduction) {
  Term term = Term::of(reduction);
  term.node.bits = 1;
  return Term::make(std::move(term));
}

}  // namespace

Expression astype(const Expression& x, DType dtype) {
  // A number must not be rounded to f32 on its way.
  const Expression given = dtype == DType::F64 ? meeting(x, dtype) : x;
  return Term::make({{Node::Kind::Convert, dtype}, {given}});
}

Expression elementwise(Elementwise function, std::span<const Expression> operands) {
  boost::container::small_vector<formula::OperandType, 3> types;
  for (const Expression& operand : operands) types.push_back(operand_type(operand));
  const auto [common, result] = formula::typing_of(function, {types.data(), types.size()});

  Term term{.node = {Node::Kind::Map, result, static_cast<std::uint8_t>(function), common},
            .is_weak = true};
  for (std::size_t i = 0; i < operands.size(); ++i) {
    const bool is_condition = function == Elementwise::Where && i == 0;
    Expression operand = meeting(operands[i], is_condition ? DType::Bool : common);
    if (formula::computed_as(common) != common) {
      if (function == Elementwise::NextAfter) operand = astype(operand, common);
      if (formula::compares(function) && types[i].is_weak) operand = as_compared(operand, common);
    }
    term.operands.push_back(std::move(operand));
    term.is_weak &= types[i].is_weak;
  }
  return Term::make(std::move(term));
}

Expression reduce(Reduction reduction, const Expression& x, const ReduceOptions& options) {
  if (options.axis.listed != std::vector{-1} || !options.keepdims) {
    detail::reject("in a fused function, {} takes {{.axis = -1, .keepdims = true}}",
                   to_string(reduction));
  }
  if (!options.dtype) return reduce_rows(reduction, x, options.correction);
  const DType dtype = formula::result_type(reduction, x.dtype(), options.dtype);
  return formula::retyped(reduce_rows(reduction, astype(x, *options.dtype), options.correction),
                          dtype);
}

Expression reduce_rows(Reduction reduction, const Expression& x, const Expression& correction) {
  using enum Reduction;
  using formula::reduced, formula::retyped;
  const DType dtype = formula::result_type(reduction, x.dtype(), {});
  const Expression ordered = x.dtype() == DType::Bool ? retyped(x, DType::U8) : x;
  const auto truths = [&] { return retyped(astype(x, DType::Bool), DType::I32); };
  switch (reduction) {
    case Sum: return reduced(Reducer::Sum, {retyped(x, dtype)});
    case Prod: return reduced(Reducer::Product, {retyped(x, dtype)});
    case Mean: return reduced(Reducer::Sum, {retyped(x, dtype)}) / row_length();
    case Var: return formula::moments_of(retyped(x, dtype), correction).variance;
    case Std: return sqrt(reduce_rows(Var, x, correction));
    case Min: return retyped(with_elements(reduced(Reducer::Minimum, {ordered})), dtype);
    case Max: return retyped(with_elements(reduced(Reducer::Maximum, {ordered})), dtype);
    case ArgMin: return with_elements(reduced(Reducer::ArgMinimum, {ordered}));
    case ArgMax: return with_elements(reduced(Reducer::ArgMaximum, {ordered}));
    case Any: return reduced(Reducer::Maximum, {truths()}) > 0;
    case All: break;
  }
  return reduced(Reducer::Minimum, {truths()}) > 0;
}

namespace formula {

Expression retyped(const Expression& x, DType dtype) {
  if (x.dtype() == dtype && !Term::of(x).is_weak) return x;
  // A map casts its operands, and rounds nothing.
  return Term::make(
      {{Node::Kind::Map, dtype, static_cast<std::uint8_t>(Elementwise::Positive), dtype},
       {meeting(x, dtype)}});
}

Expression reduced(Reducer reducer, std::vector<Expression> operands) {
  const DType dtype = operands.front().dtype();
  const bool counts = reducer == Reducer::ArgMinimum || reducer == Reducer::ArgMaximum;
  return Term::make(
      {{Node::Kind::Reduce, counts ? DType::I64 : dtype, static_cast<std::uint8_t>(reducer), dtype},
       std::move(operands)});
}

Moments moments_of(const Expression& x, const Expression& correction) {
  const Expression mean = reduced(Reducer::Moments, {x});
  const Expression spread = Term::make({{Node::Kind::Spread, x.dtype()}, {mean}});
  return {mean, spread / maximum(retyped(row_length(), x.dtype()) - correction, 0)};
}

}  // namespace formula
}  // namespace cubedock
