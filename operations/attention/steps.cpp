#include "operations/attention/steps.hpp"

#include "operations/attention/q8_0.hpp"
#include "quantized/blocks.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <bit>

namespace cubedock::operations::attention {

using namespace detail;

StepMaker::StepMaker(const Attending& problem, const Driver& driver)
    : problem_(problem),
      shape_(problem.layout(Y).shape),
      lanes_(driver.kernel_target.value().plane_size),
      most_units_(std::bit_floor(std::min(128U, max_units_of(driver.info)))) {}

lang::LaunchOptions StepMaker::launch(const Tiling& tiling) const {
  const std::uint64_t rows = shape_[2] * problem_.form.group;
  return {{divide_up(rows, static_cast<std::uint64_t>(tiling.rows)), tiling.parts,
           shape_[0] * problem_.layout(K).shape[1]},
          {static_cast<std::uint32_t>(tiling.units)}};
}

std::array<View, 2> StepMaker::scratch(const Tiling& tiling) const {
  const std::uint64_t lines = tiling.parts == 1 ? 0 : shape_[0] * shape_[1] * shape_[2];
  std::array views{View{.rank = 3, .shape = {lines, tiling.parts, shape_[3]}},
                   View{.rank = 3, .shape = {lines, tiling.parts, 2}}};
  for (View& view : views) view.set_dense_strides();
  views[1].offset = align_up(views[0].span(), max_alignment);
  return views;
}

std::uint64_t StepMaker::scratch_size(const Tiling& tiling) const {
  const View last = scratch(tiling).back();
  return last.offset + last.span();
}

std::vector<Step> StepMaker::steps(std::string_view name, Attend attend,
                                   const Tiling& tiling) const {
  std::vector found{step(name, tiling, launch(tiling), [attend](const Arguments& call) {
    const Share share{call};
    attend(share);
    if (call.form.hides_keys()) repair(share);
  })};
  if (tiling.parts != 1) found.push_back(merging_step(tiling));
  return found;
}

Step StepMaker::merging_step(const Tiling& tiling) const {
  const std::uint64_t team = tiling.is_by_element ? 1 : std::min(lanes_, tiling.parts);
  const std::uint64_t row_units =
      team * divide_up(shape_[3], static_cast<std::uint64_t>(tiling.width_for(DType::F32)));
  const std::uint64_t units = std::min(align_up(row_units, lanes_), most_units_);
  return step(
      "parts",
      {1, static_cast<int>(team), static_cast<int>(units), tiling.is_by_element, tiling.parts},
      {{shape_[0] * shape_[1] * shape_[2], divide_up(row_units, units)},
       {static_cast<std::uint32_t>(units)}},
      merge_parts);
}

Step StepMaker::step(std::string_view name, const Tiling& tiling,
                     const lang::LaunchOptions& options,
                     const std::function<void(const Arguments&)>& function) const {
  std::vector<StepArgument> arguments;
  for (std::size_t operand = Y; operand <= Table; ++operand) {
    arguments.emplace_back(OperandArgument{operand});
  }
  for (const Operand cache : {K, V}) {
    const View& bytes = problem_.layout(cache);
    if (!is_q8_0(bytes) || tiling.is_by_element) continue;
    arguments[cache] = OperandArgument{cache, quantized::as_bodies(bytes, q8_0)};
  }
  for (const View& view : scratch(tiling)) arguments.emplace_back(ScratchArgument{view});
  for (const std::uint64_t count : {problem_.capacity, problem_.window}) {
    arguments.emplace_back(lang::Argument{static_cast<std::int64_t>(count), DType::I64});
  }
  for (const std::size_t scalar : {0, 1})
    arguments.emplace_back(ScalarArgument{scalar, DType::F32});

  const Form& form = problem_.form;
  const auto traced = [form, tiling, function](auto given) { function({form, tiling, given}); };
  const std::string title = fmt::format("attention {}", name);
  return {std::make_shared<const lang::Definition>(
              lang::Definition{title, std::vector<lang::ParameterType>(arguments.size()), traced}),
          options, arguments,
          fmt::format(
              "{} {}", title,
              std::tuple{tiling.rows, tiling.keys, tiling.units, tiling.parts == 1, form.head_size,
                         form.value_size, form.group, form.page_size, form.is_causal,
                         form.has_window, form.has_softcap, form.has_mask, form.has_sinks,
                         form.has_lengths, form.has_q8_0_keys, form.has_q8_0_values})};
}

}  // namespace cubedock::operations::attention
