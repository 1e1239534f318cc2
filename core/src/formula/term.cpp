#include "formula/term.hpp"

#include "support/access.hpp"
#include "support/fail.hpp"

#include <algorithm>
#include <bit>
#include <map>

namespace cubedock {

using detail::Term;
using formula::Node;

namespace {

[[noreturn]] void reject_long_formula() {
  detail::reject("a fused function has up to {} steps", formula::max_nodes);
}

}  // namespace

const Term& Term::of(const Expression& expression) { return *held(expression.term_); }

Expression Term::make(Term term) {
  for (const Expression& operand : term.operands) {
    term.depth = std::max(term.depth, of(operand).depth + 1);
  }
  if (term.depth > formula::max_nodes) reject_long_formula();
  return Expression{std::make_shared<const Term>(std::move(term))};
}

std::shared_ptr<const Term> Expression::constant(const TensorOrNumber& number) {
  const auto* real = std::get_if<double>(&number.number);
  const auto* truth = std::get_if<bool>(&number.number);
  const Node node{.kind = Node::Kind::Constant,
                  .dtype = formula::type_of(number).dtype,
                  .code = static_cast<std::uint8_t>(number.number.index()),
                  .bits = real != nullptr ? std::bit_cast<std::uint64_t>(*real)
                          : truth != nullptr
                              ? std::uint64_t{*truth}
                              : std::bit_cast<std::uint64_t>(std::get<1>(number.number))};
  return std::make_shared<const Term>(Term{.node = node, .is_weak = true});
}

DType Expression::dtype() const { return Term::of(*this).node.dtype; }

namespace formula {

lang::Number constant_of(const Node& node) {
  return std::array<lang::Number, 3>{node.bits != 0, static_cast<std::int64_t>(node.bits),
                                     std::bit_cast<double>(node.bits)}
      .at(node.code);
}

Expression Tracer::tensor(std::size_t operand, DType dtype) const {
  return Term::make(
      {.node = {.kind = Node::Kind::Tensor, .dtype = dtype, .bits = operand}, .trace = trace_});
}

Expression Tracer::number(std::size_t scalar, OperandType type) const {
  return Term::make({.node = {.kind = Node::Kind::Number, .dtype = type.dtype, .bits = scalar},
                     .is_weak = type.is_weak,
                     .trace = trace_});
}

Formula Tracer::finish(std::span<const Expression> results) const {
  Formula formula;
  std::map<const Term*, std::size_t> by_term;
  std::map<std::vector<std::uint64_t>, std::size_t> by_words;
  const auto add = [&](const auto& self, const Term& term) -> std::size_t {
    if (const auto known = by_term.find(&term); known != by_term.end()) return known->second;
    if (term.trace && term.trace != trace_) {
      detail::reject("a fused function uses an expression that was made in another");
    }
    Node node = term.node;
    for (const Expression& operand : term.operands) {
      node.operands.push_back(self(self, Term::of(operand)));
    }
    const auto [entry, is_new] = by_words.try_emplace(Formula{{node}}.to_words(), by_words.size());
    if (is_new) formula.nodes.push_back(node);
    if (formula.nodes.size() > max_nodes) reject_long_formula();
    return by_term[&term] = entry->second;
  };
  for (const Expression& result : results) formula.results.push_back(add(add, Term::of(result)));
  return formula;
}

}  // namespace formula
}  // namespace cubedock
