#include "bench/describe.hpp"
#include "bench/shape_list.hpp"
#include "commands/commands.hpp"
#include "io/json.hpp"
#include "io/text.hpp"

#include <fmt/ranges.h>

namespace cubedock::tool {
namespace {

constexpr std::size_t candidates_shown = 10;

std::vector<std::string_view> dtype_names(const KernelInfo& kernel) {
  std::vector<std::string_view> names;
  for (const DType dtype : kernel.dtypes) names.push_back(to_string(dtype));
  return names;
}

void print_kernels(const Device& device, const OperationInfo& operation) {
  fmt::print("Kernels of {}, {}, for {}\n", device.id(), device.info().name, operation.name);
  for (const KernelInfo& kernel : kernels_of(device, operation)) {
    fmt::print("\n{} ({})\n  {}\n", kernel.name, fmt::join(dtype_names(kernel), ", "),
               kernel.description);
    for (const auto& [name, description] : kernel.params) {
      fmt::print("    {:<20} {}\n", name, description);
    }
  }
  fmt::print("\nFacts, which a rule's `when` may name\n");
  for (const FactInfo& fact : operation.facts) {
    fmt::print("    {:<20} {}\n", fact.name,
               fact.words.empty() ? "a number" : fmt::to_string(fmt::join(fact.words, ", ")));
  }
}

void print_selection(const Device& device, const Facts& facts, const KernelSelection& selection) {
  fmt::print("{} {} on {}, {}\n\nChosen: {}\nWhy: {}\n\n{:>12} {:>10}  candidate\n",
             facts.text("dtype"), format_shape(facts), device.id(), device.info().name,
             format_variant(selection.chosen), selection.reason, "estimate", "scratch");
  const std::size_t shown = std::min(selection.candidates.size(), candidates_shown);
  for (const KernelVariant& variant : std::span{selection.candidates}.first(shown)) {
    fmt::print("{:>12} {:>10}  {}\n", format_duration(variant.seconds),
               format_size(variant.scratch_size), format_variant(variant));
  }
  if (shown < selection.candidates.size()) {
    fmt::print("and {} more, which --json lists\n", selection.candidates.size() - shown);
  }
}

void print_as_json(const Device& device, const OperationInfo& operation,
                   const std::optional<KernelSelection>& selection) {
  Json document{{"device", device.id()}, {"op", operation.name}, {"kernels", Json::array()}};
  for (const KernelInfo& kernel : kernels_of(device, operation)) {
    document["kernels"].push_back({{"name", kernel.name},
                                   {"description", kernel.description},
                                   {"dtypes", dtype_names(kernel)},
                                   {"params", kernel.params}});
  }
  if (selection) {
    document["chosen"] = describe(selection->chosen);
    document["reason"] = selection->reason;
    document["candidates"] = describe(selection->candidates);
  }
  print_json(document);
}

}  // namespace

int run_kernels(const CommonFlags& common, const KernelsFlags& flags) {
  const OperationInfo& operation = find_operation(flags.facts.operation);
  std::optional<Facts> facts;
  if (!flags.shape.empty()) facts = parse_shape(flags.shape, flags.facts);
  const Runtime runtime{without_traces(common.load_config())};
  const Device device = common.open_device(runtime);
  std::optional<KernelSelection> selection;
  if (facts) selection = explain_operation(device, *facts, flags.choice);

  if (common.json) {
    print_as_json(device, operation, selection);
  } else if (facts && selection) {
    print_selection(device, *facts, *selection);
  } else {
    print_kernels(device, operation);
  }
  return exit_done;
}

}  // namespace cubedock::tool
