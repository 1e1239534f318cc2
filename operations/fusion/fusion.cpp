#include "operations/fusion/fusion.hpp"

#include "formula/problem.hpp"
#include "formula/term.hpp"
#include "operation/calling.hpp"
#include "support/fail.hpp"

#include <cubedock/normalize.hpp>

#include <algorithm>

namespace cubedock::operations::fusion {
namespace {

using namespace detail;
using formula::Formula;
using formula::Node;

/// The kinds of formula that a rule can tell apart.
enum class Kind : std::uint32_t { Elementwise, Reducing };

constexpr std::string_view to_string(Kind kind) { return name_of(kind, "elementwise", "reducing"); }

constexpr const char* fused = "a fused function";

std::uint64_t last_extent(const View& view) { return view.rank != 0 ? view.extents().back() : 1; }

class Fusion final : public formula::FormulaOperation {
 public:
  constexpr Fusion() : FormulaOperation({"fusion", formula::last_axis_fact_infos<Kind>}) {}

  [[nodiscard]] Lowering lower(const Call& call) const override {
    Formula formula = Formula::from_words(call.settings);
    const View whole = common_shape(fused, call.operands.subspan(formula.results.size()));
    check_shapes(call, formula, whole);
    const bool reduces = formula.reduces();
    return lower_formula(call, to_string(reduces ? Kind::Reducing : Kind::Elementwise),
                         std::move(formula), whole.extents(), reduces ? 1U << (whole.rank - 1) : 0U,
                         layouts_of(call));
  }

  /// x · sigmoid(x) · y + z, or the sum of x and y with its RMS norm.
  [[nodiscard]] Example example(const Facts& facts) const override {
    static const auto& roles = *new std::array{roles_for(1, 3), roles_for(2, 3)};
    const auto dtype = facts.as<DType>("dtype");
    const TensorLayout whole{dtype, formula::example_shape(facts)};
    const std::size_t results = facts.as<Kind>("function") == Kind::Reducing ? 2 : 1;
    const formula::Tracer tracer;
    const Expression x = tracer.tensor(results, dtype), y = tracer.tensor(results + 1, dtype),
                     z = tracer.tensor(results + 2, dtype);
    if (results == 1) {
      return {
          roles[0], {whole, whole, whole, whole}, tracer.finish(x * sigmoid(x) * y + z).to_words()};
    }
    return {roles[1],
            {whole, whole, whole, whole, TensorLayout{dtype, {whole.shape[1]}}},
            tracer.finish(std::array{x + y, rms_norm(x + y, z)}).to_words()};
  }

 private:
  /// One kernel gives what the steps would give one by one only if they all share their axes.
  static void check_shapes(const Call& call, const Formula& formula, const View& whole) {
    const std::vector<ShapeSources> sources = shape_sources(formula);
    for (const Node& node : formula.nodes) {
      if (node.kind != Node::Kind::Reduce) continue;
      const View reduced = sources[node.operands.front()].shape(call.operands);
      if (reduced.rank == 0 || last_extent(reduced) != last_extent(whole)) {
        reject("{} reduces the last axis of its arguments' shape {}, and not of the shape {}",
               fused, format_shape(whole.extents()), format_shape(reduced.extents()));
      }
    }
    View rows = whole;
    if (formula.reduces()) rows.shape[rows.rank - 1] = 1;
    for (std::size_t result = 0; result < formula.results.size(); ++result) {
      const std::size_t node = formula.results[result];
      const View own = sources[node].shape(call.operands);
      View padded = own;
      while (padded.rank < whole.rank) padded.insert_axis(0);
      if (!std::ranges::equal(padded.extents(), whole.extents()) &&
          !std::ranges::equal(padded.extents(), rows.extents())) {
        reject("{}: {} has shape {}, and must have that of all the arguments, {}, or of their rows",
               fused, call.roles[result].name, format_shape(own.extents()),
               format_shape(whole.extents()));
      }
      check_result_shape(fused, *call.operands[result], own.extents());
      formula::check_stored_type(fused, call.operands[result]->dtype, formula.nodes[node].dtype);
    }
  }
};

constexpr Fusion instance;

}  // namespace

const Operation& operation() { return instance; }

std::vector<Role> roles_for(std::size_t results, std::size_t arguments) {
  static const auto& names = *[] {
    auto* all = new std::array<std::array<std::string, max_operands>, 2>;
    for (std::size_t i = 0; i < max_operands; ++i) {
      (*all)[0][i] = fmt::format("result {}", i + 1);
      (*all)[1][i] = fmt::format("argument {}", i + 1);
    }
    return all;
  }();
  if (results == 0 || results + arguments > max_operands) {
    reject("{} has a result, and up to {} arguments and results, not {} and {}", fused,
           max_operands, arguments, results);
  }
  std::vector<Role> roles;
  for (std::size_t i = 0; i < results; ++i) roles.push_back({names[0][i], OperandUse::Write});
  for (std::size_t i = 0; i < arguments; ++i)
    roles.push_back({names[1][i], OperandUse::ReadInPlace});
  return roles;
}

View ShapeSources::shape(std::span<const View* const> operands) const {
  View shape;
  for (std::size_t operand = 0; operand < operands.size(); ++operand) {
    if (((direct | reduced) >> operand & 1U) == 0) continue;
    View own = *operands[operand];
    if ((direct >> operand & 1U) == 0 && own.rank != 0) own.shape[own.rank - 1] = 1;
    shape = common_shape(fused, std::array<const View*, 2>{&shape, &own});
  }
  return shape;
}

std::vector<ShapeSources> shape_sources(const Formula& formula) {
  std::vector<ShapeSources> all;
  for (const Node& node : formula.nodes) {
    ShapeSources own{.direct = node.kind == Node::Kind::Tensor ? std::uint64_t{1} << node.bits : 0};
    for (const std::size_t operand : node.operands) {
      (node.kind == Node::Kind::Reduce ? own.reduced : own.direct) |= all[operand].direct;
      own.reduced |= all[operand].reduced;
    }
    all.push_back(own);
  }
  return all;
}

}  // namespace cubedock::operations::fusion
