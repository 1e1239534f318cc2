#include "formula/launches.hpp"

#include "lang/signature.hpp"

#include <algorithm>

namespace cubedock::formula {
namespace {

/// As the kernel takes it: without the axes along which it is repeated.
View tensor_for(const View& given, const OperandPlan& plan) {
  View view{.dtype = given.dtype};
  for (std::size_t axis = 0; axis < given.rank; ++axis) {
    if (!plan.axes[axis]) continue;
    view.shape[view.rank] = given.shape[axis];
    view.strides[view.rank++] = given.strides[axis];
  }
  if (plan.staging == Staging::Rows)
    return {nullptr, 0, view.dtype, 1, {view.element_count()}, {1}};
  if (plan.staging == Staging::Tile) {
    std::swap(view.shape[view.rank - 1], view.shape[view.rank - 2]);
    std::swap(view.strides[view.rank - 1], view.strides[view.rank - 2]);
  }
  return view;
}

}  // namespace

Launches::Launches(std::shared_ptr<const Formula> formula, const Space& space, const Tiling& tiling,
                   const DeviceInfo& device)
    : space_(space),
      tiling_(tiling),
      plan_{std::move(formula), plan_walk(space, tiling, device), {}, space.pacer()} {
  plan_.has_long_rows =
      space.row_length() >= lang::narrow_limit && plan_.formula->counts_positions();
  for (std::size_t operand = 0; operand < space.views.size(); ++operand) {
    const Staging staging = staging_of(space, tiling.strategy, operand);
    plan_.operands.push_back({space.axes_of(operand), space.varies(operand), staging,
                              vectors_of(space, tiling, operand)});
  }
  // A result that the cache can hold may soon be read again.
  plan_.is_streamed =
      !tiling.is_held() && space.views[space.leader].value().dense_size() > device.cache_size / 2;
  if (tiling.strategy != Strategy::Split) return;

  const std::vector<DType> types = plan_.state_types();
  const std::uint64_t rows = slots_of(space, space.kept, tiling.width).element_count() *
                             (space.is_across() ? tiling.width : 1);
  for (const DType dtype : all_dtypes) {
    const auto values = static_cast<std::uint64_t>(std::ranges::count(types, dtype));
    if (values == 0) continue;
    View& states =
        states_.emplace_back(View{nullptr, scratch_size_, dtype, 3, {values, tiling.parts, rows}});
    states.set_dense_strides();
    scratch_size_ += detail::align_up(states.span(), detail::max_alignment);
  }
}

std::vector<detail::StepArgument> Launches::arguments() const {
  using namespace detail;
  View rows = slots_of(space_, space_.kept, tiling_.width);
  if (tiling_.strategy == Strategy::Tiled) {
    rows.shape[rows.rank - 1] = divide_up(rows.shape[rows.rank - 1], std::uint64_t{tiling_.rows});
  }
  std::vector<StepArgument> all{ShapeArgument{space_.whole}, ShapeArgument{rows},
                                ShapeArgument{slots_of(space_, space_.along, tiling_.width)},
                                divide_up(turn_count(space_, tiling_), tiling_.parts)};
  for (std::size_t operand = 0; operand < space_.views.size(); ++operand) {
    all.emplace_back(OperandArgument{
        operand, tensor_for(space_.views[operand].value_or(View{}), plan_.operands[operand])});
  }
  for (const Node& node : plan_.formula->nodes) {
    if (node.kind == Node::Kind::Number) all.emplace_back(ScalarArgument{node.bits, node.dtype});
  }
  for (const View& states : states_) all.emplace_back(ScratchArgument{states});
  return all;
}

std::vector<detail::Step> Launches::steps(std::string_view name) const {
  const std::vector<detail::StepArgument> given = arguments();
  const auto step = [&](std::optional<std::size_t> pass, std::uint64_t parts) {
    KernelPlan plan = plan_;
    plan.pass = pass;
    const lang::Definition definition{std::string{name},
                                      std::vector<lang::ParameterType>(given.size()),
                                      [plan](auto parameters) { trace_kernel(plan, parameters); }};
    const std::uint64_t blocks = block_count(space_, tiling_);
    const auto cubes = plan.walk.part_axis() == 0 ? lang::CubeCount{parts, blocks}
                                                  : lang::CubeCount{blocks, parts};
    return detail::Step{std::make_shared<const lang::Definition>(definition),
                        {cubes, {tiling_.units()}},
                        given,
                        plan.identity()};
  };
  if (tiling_.strategy != Strategy::Split) return {step({}, tiling_.parts)};

  std::vector<detail::Step> all;
  const std::size_t last = std::ranges::max(plan_.formula->stages(false));
  for (std::size_t pass = 0; pass < last; ++pass) all.push_back(step(pass, tiling_.parts));
  const std::span results = std::span{plan_.operands}.first(plan_.formula->results.size());
  if (std::ranges::any_of(results, &OperandPlan::varies)) all.push_back(step(last, tiling_.parts));
  if (!std::ranges::all_of(results, &OperandPlan::varies)) all.push_back(step(last + 1, 1));
  return all;
}

}  // namespace cubedock::formula
