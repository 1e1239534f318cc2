#include "formula/problem.hpp"

#include "formula/launches.hpp"
#include "formula/reference.hpp"
#include "operation/portable.hpp"
#include "support/fail.hpp"

#include <algorithm>

namespace cubedock::formula {
namespace {

using namespace detail;

/// As a trial sees them: a result holds each of its elements once.
std::vector<std::optional<View>> trial_layouts(const Formula& formula, const Space& space) {
  std::vector<std::optional<View>> layouts = space.views;
  for (std::size_t result = 0; result < formula.results.size(); ++result) {
    View& layout = layouts[result].value();
    for (std::size_t axis = 0; axis < layout.rank; ++axis) {
      if (layout.strides[axis] == 0) layout.shape[axis] = 1;
    }
  }
  return layouts;
}

class FormulaProblem final : public Problem {
 public:
  FormulaProblem(const Call& call, Facts own_facts, Formula formula, Space space)
      : Problem(call, std::move(own_facts), trial_layouts(formula, space)),
        formula_(std::make_shared<const Formula>(std::move(formula))),
        space_(std::move(space)) {}

  [[nodiscard]] std::vector<PortableVariant> portable_variants(
      const Driver& driver) const override {
    std::vector<PortableVariant> found;
    for (const auto& [tiling, seconds] :
         tilings_for(*formula_, space_, driver.info, driver.kernel_target.value())) {
      Parameters params{{"width", std::to_string(tiling.width)},
                        {"count", std::to_string(tiling.count)},
                        {"group", std::to_string(tiling.group)},
                        {"rows", std::to_string(tiling.rows)}};
      if (tiling.strategy == Strategy::Split) params["parts"] = std::to_string(tiling.parts);
      const Launches launches{formula_, space_, tiling, driver.info};
      found.push_back({{std::string{to_string(tiling.strategy)}, std::move(params), seconds,
                        launches.scratch_size()},
                       {},
                       [this, launches] { return launches.steps(operation.info.name); }});
    }
    return found;
  }

  [[nodiscard]] Expected expect(std::size_t output, const Extents& index,
                                const InputReader& input) const override {
    return reference(*formula_, space_, output, index, input, trial_scalars());
  }

  [[nodiscard]] std::vector<Scalar> trial_scalars() const override {
    return std::vector<Scalar>(max_operands, std::int64_t{1});
  }

  [[nodiscard]] std::string tuning_note() const override {
    return fmt::format("{:x}",
                       std::hash<std::string>{}(Launches{formula_, space_, {}, {}}.identity()));
  }

 private:
  std::shared_ptr<const Formula> formula_;
  Space space_;
};

bool has_inner(const OperationInfo& info) { return info.facts.back().name == "inner"; }

/// Those of a formula with no reduction tell its last axis from the others.
Facts facts_of(const OperationInfo& info, std::span<const std::uint64_t> shape, AxisSet reduced) {
  if (reduced.none() && !shape.empty()) reduced.set(shape.size() - 1);
  std::uint64_t outer = 1, length = 1, inner = 1;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    std::uint64_t& size = reduced[axis] ? length : (reduced >> axis).none() ? inner : outer;
    size *= shape[axis];
  }
  Facts facts{info};
  facts.set("outer", outer).set("length", length);
  if (has_inner(info)) facts.set("inner", inner);
  return facts;
}

}  // namespace

Shape example_shape(const Facts& facts) {
  Shape shape{facts.number("outer"), facts.number("length")};
  if (has_inner(facts.operation())) shape.push_back(facts.number("inner"));
  return shape;
}

std::vector<KernelInfo> FormulaOperation::portable_kernels() const {
  const std::vector<DType> dtypes{all_dtypes.begin(), all_dtypes.end()};
  const Parameters params{{"width", "The elements of a vector: 1, or 16 bytes of them"},
                          {"count", "The vectors that a unit takes at a time"},
                          {"group", "The units that share a row"},
                          {"rows", "The rows of a cube"}};
  Parameters with_parts = params;
  with_parts["parts"] = "The cubes that share a row";
  return {{"held", "Reads each element once, and keeps it in a register", dtypes, params},
          {"looped", "Reads a row in turns, once for each reduction that waits for another", dtypes,
           params},
          {"split", "Shares a row among cubes, which meet in scratch memory", dtypes, with_parts},
          {"tiled", "Reads transposed operands through shared memory", dtypes, params},
          {"staged", "Moves a cube's short rows through shared memory at once", dtypes, params}};
}

Lowering FormulaOperation::lower_formula(const Call& call, std::string_view function,
                                         Formula formula, std::span<const std::uint64_t> shape,
                                         AxisSet reduced,
                                         std::vector<std::optional<View>> views) const {
  const bool is_empty =
      std::ranges::all_of(std::span{views}.first(formula.results.size()),
                          [](const auto& view) { return view->element_count() == 0; });
  for (std::optional<View>& view : views) {
    while (view && view->rank < shape.size()) view->insert_axis(0);
  }
  Space space{formula, shape, reduced, std::move(views)};
  if (space.row_length() == 0 && !is_empty &&
      std::ranges::any_of(formula.nodes, [](const Node& node) {
        return node.kind == Node::Kind::Reduce && node.bits != 0;
      })) {
    reject("{}: there is no least or greatest of no elements, and the shape is {}", function,
           format_shape(shape));
  }
  Facts facts = facts_of(info, shape, reduced);
  const auto first = std::ranges::find_if(call.operands.subspan(formula.results.size()),
                                          [](const View* view) { return view != nullptr; });
  facts.set("function", function).set("dtype", to_string((*first)->dtype));
  return {.problem = std::make_shared<FormulaProblem>(call, std::move(facts), std::move(formula),
                                                      std::move(space)),
          .is_empty = is_empty};
}

}  // namespace cubedock::formula
