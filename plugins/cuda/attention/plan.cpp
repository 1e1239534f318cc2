#include "attention/plan.hpp"

CUBEDOCK_DECLARE_IMAGE(attention_helpers);

namespace cubedock::gpu::attention {
namespace {

std::byte* in_scratch(const sdk::OperationArguments& given, std::optional<std::uint64_t> offset) {
  return offset ? pointer_to(given.scratch) + *offset : nullptr;
}

}  // namespace

Plan::Plan(Device& device, const Problem& problem, const Layout& layout)
    : layout_(layout), problem_(problem) {
  if (layout.prepares()) {
    preparing_ = {device.function(cubedock_image_attention_helpers, "prepare"),
                  {.cubes = layout.prepared_cubes, .units = helper_units}};
  }
  if (!layout.parts) return;
  const Arguments& call = layout.call;
  merge_.team = merging_team(call.stored_parts);
  merge_.slices = SmallDivisor::of(divide_up(call.value_size, merged_columns(merge_.team)));
  merge_.tasks = static_cast<unsigned>(problem.rows() * merge_.slices.value);
  merge_.query_count = SmallDivisor::of(call.queries);
  merge_.head_count = SmallDivisor::of(call.heads);
  merging_ = {device.function(cubedock_image_attention_helpers, "merge"),
              {.cubes = divide_up(merge_.tasks, helper_units / 32), .units = helper_units}};
}

void Plan::set_addresses(Arguments& call, const sdk::OperationArguments& given) const {
  for (std::size_t index = 0; index < operand_lines.size(); ++index) {
    if (problem_.has(index)) (call.*operand_lines[index]).data = pointer_to(given.operand(index));
  }
  call.survey.data = in_scratch(given, layout_.survey);
}

Arguments Plan::bind(const sdk::OperationArguments& given) const {
  Arguments call = layout_.call;
  set_addresses(call, given);
  for (std::size_t operand = 0; operand < layout_.converted.size(); ++operand) {
    if (std::byte* const copy = in_scratch(given, layout_.converted[operand])) {
      (call.*operand_lines[CUBEDOCK_ATTENTION_Q + operand]).data = copy;
      if (operand != 0) call.table = {};
    }
  }
  call.parts.data = in_scratch(given, layout_.parts);
  call.scale = static_cast<float>(given.scalars[CUBEDOCK_ATTENTION_SCALE].real);
  if (problem_.has_softcap) {
    call.softcap = static_cast<float>(given.scalars[CUBEDOCK_ATTENTION_SOFTCAP].real);
  }
  call.only_scales = !problem_.has_softcap && call.scale > 0;
  return call;
}

void Plan::launch(Stream& stream, const sdk::OperationArguments& given, const Arguments& call,
                  const LaunchSequence::Step& attending) const {
  std::array<LaunchSequence::Step, 3> steps;
  std::size_t count = 0;
  PrepareArguments preparation = layout_.preparation;
  MergeArguments merge = merge_;
  if (layout_.prepares()) {
    set_addresses(preparation, given);
    for (std::size_t operand = 0; operand < layout_.converted.size(); ++operand) {
      preparation.conversions[operand].to.data = in_scratch(given, layout_.converted[operand]);
    }
    steps[count++] = {preparing_.function, preparing_.shape, &preparation};
  }
  steps[count++] = attending;
  if (layout_.parts) {
    static_cast<Arguments&>(merge) = call;
    steps[count++] = {merging_.function, merging_.shape, &merge};
  }
  sequence_.run(stream, std::span{steps}.first(count));
}

}  // namespace cubedock::gpu::attention
