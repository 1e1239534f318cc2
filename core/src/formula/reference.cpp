// Each node is computed in f64, with a bound on how far the kernel's value may lie from that.
#include "formula/reference.hpp"

#include "formula/host_functions.hpp"
#include "formula/term.hpp"
#include "formula/tiling.hpp"

#include <algorithm>
#include <cmath>

namespace cubedock::formula {
namespace {

using detail::Expected;
using detail::Extents;

double roundoff(DType dtype) {
  return dtype == DType::F64 ? 0x1p-53 : is_float(dtype) ? 0x1p-24 : 0;
}

double saturated(double x, DType dtype) {
  return visit_dtype(dtype, [&]<class T>(T) { return static_cast<double>(element_cast<T>(x)); });
}

/// As the language casts it, but with no rounding.
double wrapped(double x, DType dtype) {
  if (!is_integer(dtype)) return dtype == DType::Bool ? saturated(x, dtype) : x;
  const double range = std::ldexp(1, 8 * static_cast<int>(size_of(dtype)));
  const double rest = std::fmod(x, range), least = saturated(-range, dtype);
  return rest < least ? rest + range : rest >= least + range ? rest - range : rest;
}

Expected map_on_host(const Node& node, const std::vector<Expected>& values) {
  const auto function = static_cast<Elementwise>(node.code);
  std::array<double, 3> operands{};
  for (std::size_t i = 0; i < node.operands.size(); ++i) {
    const bool is_condition = function == Elementwise::Where && i == 0;
    operands[i] =
        wrapped(values[node.operands[i]].value, is_condition ? DType::Bool : node.operand_type);
  }
  const double value = compute_on_host(function, operands, node.operand_type);
  // What is stored in a narrow type may be found by a rougher way.
  const bool is_rough = takes_reals(function) && computed_as(node.dtype) != node.dtype;
  // Its two terms may cancel.
  const double size = std::abs(value) + (function == Elementwise::LogAddExp ? 1 : 0);
  Expected result{wrapped(value, node.dtype), (is_rough ? 256 : 16) * roundoff(node.dtype) * size};
  for (std::size_t i = 0; i < node.operands.size(); ++i) {
    const double error = values[node.operands[i]].tolerance;
    if (error == 0) continue;
    double moved = 0;
    for (const double side : {-error, error}) {
      std::array<double, 3> near = operands;
      near[i] += side;
      moved = std::max(moved, std::abs(compute_on_host(function, near, node.operand_type) - value));
    }
    result.tolerance += moved;
  }
  return result;
}

/// The sums that any reducer's results follow from.
struct Totals {
  void add(const Node& node, const Expected& term) {
    const double x = term.value;
    const bool wants_least =
        node.reducer() == Reducer::Minimum || node.reducer() == Reducer::ArgMinimum;
    if (count == 0 || (!std::isnan(best) && !(wants_least ? x >= best : x <= best))) {
      best = x;
      position = count;
    }
    const double step = x - static_cast<double>(sum) / std::max(count, 1.0);
    spread += step * step * count / (count + 1);
    sum += x;
    size += std::abs(x);
    whole_product *= static_cast<std::uint64_t>(element_cast<std::int64_t>(x));
    product *= x;
    errors += term.tolerance;
    worst = std::max(worst, term.tolerance);
    count += 1;
  }

  /// The node's value, and then that of a `Spread`.
  [[nodiscard]] std::array<Expected, 2> results(const Node& node) const {
    const double reach = 64 * roundoff(node.operand_type), total = static_cast<double>(sum);
    switch (node.reducer()) {
      case Reducer::Sum:
      case Reducer::Exponentials: return {{{wrapped(total, node.dtype), errors + reach * size}}};
      case Reducer::Product:
        if (is_float(node.dtype)) return {{{product, reach * count * std::abs(product) + 1e-300}}};
        return {{{visit_dtype(node.dtype, [&]<class T>(T) {
          if constexpr (std::is_integral_v<T>)
            return static_cast<double>(static_cast<T>(whole_product));
          return product;
        })}}};
      case Reducer::Minimum:
      case Reducer::Maximum: return {{{best, worst}}};
      case Reducer::Moments:
        return {{{total / count, (errors + reach * size) / count},
                 {spread, reach * (spread + std::sqrt(spread / count) * size) + 4 * worst * size}}};
      default: return {{{position, worst == 0 ? 0 : count}}};
    }
  }

  double count = 0, size = 0, spread = 0, product = 1, best = NAN, position = 0, errors = 0,
         worst = 0;
  long double sum = 0;
  std::uint64_t whole_product = 1;
};

class HostFormula {
 public:
  HostFormula(const Formula& formula, const Space& space, const detail::InputReader& input,
              std::span<const detail::Scalar> scalars)
      : nodes_(formula.nodes),
        space_(space),
        input_(input),
        scalars_(scalars),
        stages_(formula.stages(true)),
        values_(nodes_.size()) {}

  [[nodiscard]] Expected at(std::size_t node, const Extents& index) {
    Extents row = index;
    std::fill(row.begin() + space_.along.begin, row.begin() + space_.along.end, 0);
    values_ = input_.remembered<std::vector<Expected>>(row, [&] {
      for (std::size_t pass = 0; pass < std::ranges::max(stages_); ++pass) reduce_row(row, pass);
      return values_;
    });
    evaluate(index, std::ranges::max(stages_));
    return values_[node];
  }

 private:
  void evaluate(const Extents& index, std::size_t stage) {
    for (std::size_t at = 0; at < nodes_.size(); ++at) {
      const Node& node = nodes_[at];
      const auto number = [&](auto given) -> Expected {
        return {saturated(std::visit([](auto x) { return static_cast<double>(x); }, given),
                          computed_as(node.dtype))};
      };
      if (stages_[at] > stage) continue;
      switch (node.kind) {
        case Node::Kind::Tensor: values_[at] = {input_(node.bits, index)}; break;
        case Node::Kind::Number: values_[at] = number(scalars_[node.bits]); break;
        case Node::Kind::Constant: values_[at] = number(constant_of(node)); break;
        case Node::Kind::Length: values_[at] = {static_cast<double>(space_.row_length())}; break;
        case Node::Kind::Map: values_[at] = map_on_host(node, values_); break;
        case Node::Kind::Convert: {
          const auto [x, error] = values_[node.operands[0]];
          values_[at] = {saturated(x, node.dtype),
                         saturated(x + error, node.dtype) - saturated(x - error, node.dtype)};
          break;
        }
        default: break;
      }
    }
  }

  void reduce_row(Extents index, std::size_t pass) {
    std::vector<std::pair<std::size_t, Totals>> all;
    for (std::size_t at = 0; at < nodes_.size(); ++at) {
      if (nodes_[at].kind == Node::Kind::Reduce && stages_[at] == pass + 1)
        all.emplace_back(at, Totals{});
    }
    const View along = slots_of(space_, space_.along, 1);
    if (space_.row_length() != 0) {
      detail::for_each_index(along.shape, along.rank, [&](const Extents& own) {
        std::copy_n(own.begin(), along.rank, index.begin() + space_.along.begin);
        evaluate(index, pass);
        for (auto& [at, totals] : all) totals.add(nodes_[at], values_[nodes_[at].operands.back()]);
      });
    }
    for (const auto& [at, totals] : all) {
      const std::array<Expected, 2> results = totals.results(nodes_[at]);
      values_[at] = results[0];
      for (std::size_t user = at; user < nodes_.size(); ++user) {
        if (nodes_[user].kind == Node::Kind::Spread && nodes_[user].operands[0] == at)
          values_[user] = results[1];
      }
    }
  }

  const std::vector<Node>& nodes_;
  const Space& space_;
  const detail::InputReader& input_;
  std::span<const detail::Scalar> scalars_;
  std::vector<std::size_t> stages_;
  std::vector<Expected> values_;
};

}  // namespace

Expected reference(const Formula& formula, const Space& space, std::size_t result,
                   const Extents& index, const detail::InputReader& input,
                   std::span<const detail::Scalar> scalars) {
  Expected expected =
      HostFormula{formula, space, input, scalars}.at(formula.results[result], index);
  expected.value = wrapped(expected.value, formula.nodes[formula.results[result]].dtype);
  const DType stored = space.views[result].value().dtype;
  if (std::isinf(expected.value)) return {saturated(expected.value, stored)};  // e4m3 has none.
  if (!is_float(stored)) expected.value = saturated(expected.value, stored);
  return expected;
}

}  // namespace cubedock::formula
