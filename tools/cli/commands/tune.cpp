#include "bench/describe.hpp"
#include "bench/nvidia_card.hpp"
#include "bench/shape_list.hpp"
#include "commands/commands.hpp"
#include "io/files_in_use.hpp"
#include "io/json.hpp"
#include "io/output_file.hpp"
#include "io/progress.hpp"
#include "io/text.hpp"
#include "peer_loader.hpp"

namespace cubedock::tool {

/// At up to 500 bytes a rule, the result fits in the 1 MiB of a config.
constexpr std::size_t max_shapes = 2000;

int run_tune(const CommonFlags& common, const TuneFlags& flags) {
  const ShapeList list = read_shape_list(flags.shapes);
  std::vector<Facts> problems;
  for (const ShapeRow& row : list.rows) {
    if (std::ranges::count(problems, row.facts) == 0) problems.push_back(row.facts);
    if (problems.size() > max_shapes) {
      refuse("{}: it is over the limit of {} distinct shapes", flags.shapes.file, max_shapes);
    }
  }

  const Runtime runtime{common.load_config()};
  check_files(runtime, {.inputs = {flags.shapes.file}, .outputs = {flags.output}});
  const Device device = common.open_device(runtime);
  const NvidiaCard card(describe_for_peer(runtime, device));

  std::vector<KernelRule> rules;
  Json results = Json::array();
  std::optional<Error> failure;
  Progress progress(problems.size());
  for (std::size_t index = 0; index < problems.size(); ++index) {
    const Facts& problem = problems[index];
    const std::string shape = format_shape(problem);
    progress.show(index, shape);
    KernelSelection tuned;
    try {
      tuned = tune_operation(device, problem);
    } catch (const Error& error) {
      if (!concerns_one_shape(error)) throw;
      progress.erase();
      fmt::print(stderr, "cubedock: {}: {}\n", shape, error.what());
      failure = error;
      continue;
    }
    progress.erase();
    const KernelVariant& best = tuned.chosen;
    rules.push_back({.when = tuned.condition, .kernel = best.kernel, .params = best.params});
    Json& result = results.emplace_back(describe(problem));
    result.update(describe(best));
    result["candidates"] = describe(tuned.candidates);
    if (common.json) continue;
    fmt::print("{:<26} {:>10}  {}\n", shape, format_duration(best.seconds), format_variant(best));
    std::fflush(stdout);
  }
  if (rules.empty()) throw Error(failure.value().code(), "no shape could be tuned");

  write_file(flags.output, {to_yaml(problems.front().operation().name, rules)});
  if (common.json) {
    print_json({{"device", device.id()}, {"output", flags.output}, {"results", results}});
  } else {
    fmt::print("\nWrote the rules to {}; include it from a config.\n", flags.output);
  }
  return failure ? exit_failed : exit_done;
}

}  // namespace cubedock::tool
