#include "bench/describe.hpp"
#include "bench/program_layouts.hpp"
#include "bench/shape_list.hpp"
#include "commands/commands.hpp"
#include "io/json.hpp"
#include "io/text.hpp"

#include <fmt/ranges.h>

namespace cubedock::tool {
namespace {

constexpr std::size_t candidates_shown = 10;

std::vector<std::string_view> dtype_names(const MatmulKernelInfo& kernel) {
  std::vector<std::string_view> names;
  for (const DType dtype : kernel.dtypes) names.push_back(to_string(dtype));
  return names;
}

void print_kernels(const Device& device) {
  fmt::print("Kernels of {}, {}\n", device.id(), device.info().name);
  for (const MatmulKernelInfo& kernel : device.matmul_kernels()) {
    fmt::print("\n{} ({})\n  {}\n", kernel.name, fmt::join(dtype_names(kernel), ", "),
               kernel.description);
    for (const auto& [name, description] : kernel.params) {
      fmt::print("    {:<20} {}\n", name, description);
    }
  }
}

void print_selection(const Device& device, const Problem& problem,
                     const MatmulSelection& selection) {
  fmt::print("{} {} on {}, {}\n\nChosen: {}\nWhy: {}\n\n{:>12} {:>10}  candidate\n",
             to_string(problem.dtype), format_shape(problem), device.id(), device.info().name,
             format_variant(selection.chosen), selection.reason, "estimate", "scratch");
  const std::size_t shown = std::min(selection.candidates.size(), candidates_shown);
  for (const MatmulVariant& variant : std::span{selection.candidates}.first(shown)) {
    fmt::print("{:>12} {:>10}  {}\n", format_duration(variant.seconds),
               format_size(variant.scratch_size), format_variant(variant));
  }
  if (shown < selection.candidates.size()) {
    fmt::print("and {} more, which --json lists\n", selection.candidates.size() - shown);
  }
}

void print_as_json(const Device& device, const std::optional<MatmulSelection>& selection) {
  Json document{{"device", device.id()}, {"kernels", Json::array()}};
  for (const MatmulKernelInfo& kernel : device.matmul_kernels()) {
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
  const Runtime runtime{without_traces(common.load_config())};
  const Device device = common.open_device(runtime);
  Problem problem;
  std::optional<MatmulSelection> selection;
  if (!flags.shape.empty()) {
    problem = parse_shape(flags.shape);
    set_layout(problem, flags.layout);
    set_types(problem, flags.types);
    const auto [a, b, d] = program_layouts(problem, device);
    selection = explain_matmul(device, d, a, b, options_for(problem, flags.choice));
  }

  if (common.json) {
    print_as_json(device, selection);
  } else if (selection) {
    print_selection(device, problem, *selection);
  } else {
    print_kernels(device);
  }
  return exit_done;
}

}  // namespace cubedock::tool
