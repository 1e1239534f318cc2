#include "formula/kernel_plan.hpp"

#include <algorithm>

namespace cubedock::formula {

Accumulation KernelPlan::accumulation(const Node& node) const {
  return {node, walk.tiling.is_held(), has_long_rows, walk.is_across ? walk.tiling.width : 1};
}

std::vector<DType> KernelPlan::state_types() const {
  std::vector<DType> types;
  for (const Node& node : formula->nodes) {
    if (node.kind != Node::Kind::Reduce) continue;
    std::ranges::copy(accumulation(node).state_types(), std::back_inserter(types));
  }
  return types;
}

std::string KernelPlan::identity() const {
  const Tiling& tiling = walk.tiling;
  std::vector<std::uint64_t> words{static_cast<std::uint64_t>(tiling.strategy),
                                   tiling.width,
                                   tiling.count,
                                   tiling.group,
                                   tiling.rows,
                                   tiling.parts,
                                   walk.kept.size(),
                                   walk.along.size(),
                                   walk.is_across,
                                   walk.is_ragged,
                                   walk.is_shifted,
                                   pacer,
                                   walk.has_whole_blocks,
                                   walk.sure_count,
                                   walk.alternates,
                                   is_streamed,
                                   walk.keeps_in_step,
                                   has_long_rows,
                                   pass.value_or(0),
                                   operands.size()};
  for (const OperandPlan& operand : operands) {
    words.insert(words.end(), {operand.axes.to_ulong(), static_cast<std::uint64_t>(operand.staging),
                               static_cast<std::uint64_t>(operand.vectors)});
  }
  std::ranges::copy(formula->to_words(), std::back_inserter(words));
  return {reinterpret_cast<const char*>(words.data()), words.size() * sizeof words.front()};
}

}  // namespace cubedock::formula
