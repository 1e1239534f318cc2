#include "bench/bench_report.hpp"
#include "bench/measure.hpp"
#include "bench/nvidia_card.hpp"
#include "bench/rig.hpp"
#include "commands/commands.hpp"
#include "io/files_in_use.hpp"
#include "io/progress.hpp"
#include "io/text.hpp"
#include "peer_loader.hpp"

#include <fmt/ranges.h>

#include <algorithm>

namespace cubedock::tool {
namespace {

/// The chosen variant, then the cheapest others that agree with the flags.
std::vector<KernelVariant> select_variants(const Device& device, const Facts& facts,
                                           const BenchFlags& flags) {
  const auto& [kernel, params] = flags.choice;
  const KernelSelection selection =
      explain_operation(device, facts, flags.choice, MemoryLayout::Contiguous);
  std::vector<KernelVariant> variants{selection.chosen};
  for (const KernelVariant& candidate : selection.candidates) {
    if (variants.size() >= flags.variants) break;
    if (candidate.kernel == selection.chosen.kernel &&
        candidate.params == selection.chosen.params) {
      continue;
    }
    if ((kernel.empty() || candidate.kernel == selection.chosen.kernel) &&
        std::ranges::includes(candidate.params, params)) {
      variants.push_back(candidate);
    }
  }
  return variants;
}

bool offers(const Device& device, std::string_view extension) {
  return std::ranges::count(device.extensions(), extension) > 0;
}

/// "f16 to f32", or nothing where the rows differ.
std::string describe_types(const ShapeList& list) {
  const auto types_of = [](const Facts& facts) {
    std::string text = facts.text("dtype");
    for (const FactInfo& fact : facts.operation().facts) {
      if (fact.name == "out_dtype" && facts.text(fact.name) != facts.text("dtype")) {
        text += " to " + facts.text(fact.name);
      } else if (fact.name == "precision" && facts.number(fact.name) != fact.fallback) {
        text += fmt::format(" ({})", facts.text(fact.name));
      }
    }
    return text;
  };
  const std::string first = types_of(list.rows.front().facts);
  const auto is_alike = [&](const ShapeRow& row) { return types_of(row.facts) == first; };
  return std::ranges::all_of(list.rows, is_alike) ? first : "";
}

/// "m x n x k"
std::string name_sizes(const OperationInfo& operation) {
  std::vector<std::string_view> names;
  for (const FactInfo& fact : operation.facts) {
    if (fact.kind == FactKind::Size && !fact.fallback) names.push_back(fact.name);
  }
  return fmt::to_string(fmt::join(names, " x "));
}

bool is_matmul(const OperationInfo& operation) { return operation.name == "matmul"; }

class Bench {
 public:
  Bench(const BenchFlags& flags, const OperationInfo& operation, const Device& device,
        const PeerDevice& described)
      : flags_(flags),
        device_(device),
        card_(described),
        peer_(flags.peer.empty() ? nullptr : load_matmul_peer(flags.peer, described)),
        options_{.device_clock =
                     offers(device, "cubedock.timing") && (!peer_ || peer_->has_device_clock()),
                 .from_graph = !flags.no_graph && offers(device, "cubedock.graphs")},
        rig_(is_matmul(operation) ? make_product_rig(device, options_, peer_.get(), flags.chain)
                                  : make_trial_rig(device, options_)) {}

  [[nodiscard]] std::string peer_description() const { return peer_ ? peer_->description() : ""; }
  [[nodiscard]] bool peer_failed() const { return peer_failed_; }

  /// A result for each variant, the chosen one first.
  std::vector<BenchResult> run(const ShapeRow& shape) {
    const std::vector<KernelVariant> variants = select_variants(device_, shape.facts, flags_);
    // The first goes through selection as a program's call would.
    std::vector<KernelRequest> requests{flags_.choice};
    for (const KernelVariant& variant : std::span{variants}.subspan(1)) {
      requests.push_back({variant.kernel, variant.params});
    }
    Lineup lineup = rig_->line_up(shape.facts, requests);
    std::vector<Entrant>& entrants = lineup.entrants;
    for (std::size_t index = 0; index < entrants.size(); ++index) {
      entrants[index].name =
          index < variants.size() ? format_variant(variants[index]) : flags_.peer;
    }
    measure(lineup, timing_plan());

    BenchResult common{.shape = &shape, .work = work_of(shape.facts)};
    common.peer.fault = lineup.peer_fault;
    common.clock_megahertz = card_.clock_megahertz();
    if (flags_.host_time) common.launch_seconds = measure_calls(entrants, peer_.get());

    const auto peers = std::span{entrants}.subspan(variants.size());
    if (!peers.empty()) {
      common.peer = std::ranges::min_element(peers, {}, [](const Entrant& entrant) {
                      return entrant.measurement.seconds.value_or(1e30);
                    })->measurement;
      peer_failed_ |= !common.peer.seconds;
    }
    std::vector<BenchResult> results(variants.size(), common);
    for (std::size_t index = 0; index < variants.size(); ++index) {
      results[index].variant = variants[index];
      results[index].chosen = index == 0;
      results[index].own = entrants[index].measurement;
    }
    return results;
  }

 private:
  [[nodiscard]] TimingPlan timing_plan() const {
    const bool brief = flags_.variants > 0;
    return {.seconds = flags_.seconds.value_or(brief ? 0.005 : 0.05),
            .batch_seconds = (options_.device_clock ? 1e-3 : 5e-3) / (brief ? 2 : 1),
            .turns = brief ? 2U : 3U};
  }

  const BenchFlags& flags_;
  Device device_;
  NvidiaCard card_;
  std::unique_ptr<MatmulPeer> peer_;
  RunnerOptions options_;
  std::unique_ptr<Rig> rig_;
  bool peer_failed_ = false;
};

/// A shape that is refused or too large fails alone; any other error ends the run.
std::vector<BenchResult> run_or_fail(Bench& bench, const ShapeRow& shape) {
  try {
    return bench.run(shape);
  } catch (const Error& error) {
    if (!concerns_one_shape(error)) {
      throw Error(error.code(), fmt::format("{}: {}", format_shape(shape.facts), error.what()));
    }
    return {{.shape = &shape, .own = {.fault = error.what()}}};
  }
}

/// Throws the first refusal where the device takes none of the shapes, as for an unsupported type.
void require_a_runnable_shape(const Device& device, const ShapeList& list,
                              const BenchFlags& flags) {
  std::optional<Error> refusal;
  for (const ShapeRow& shape : list.rows) {
    try {
      select_variants(device, shape.facts, flags);
      return;
    } catch (const Error& error) {
      if (error.code() != ErrorCode::Unsupported) throw;
      if (!refusal) refusal = error;
    }
  }
  throw Error(refusal.value());
}

}  // namespace

int run_bench(const CommonFlags& common, const BenchFlags& flags) {
  const ShapeList list = read_shape_list(flags.shapes);
  const OperationInfo& operation = list.rows.front().facts.operation();
  if (!is_matmul(operation) && (!flags.peer.empty() || flags.chain > 0)) {
    refuse("--peer and --chain are for matmul, not {}", operation.name);
  }
  const Runtime runtime{common.load_config()};
  check_files(runtime, {.inputs = {flags.shapes.file}, .outputs = {flags.csv, flags.plot}});
  const Device device = common.open_device(runtime);
  require_a_runnable_shape(device, list, flags);

  Bench bench(flags, operation, device, describe_for_peer(runtime, device));
  BenchReport report(flags, common.json, list,
                     {name_sizes(operation), device.id(), device.info(), describe_types(list),
                      bench.peer_description()});
  Progress progress(list.rows.size());
  bool failed = false;
  for (std::size_t index = 0; index < list.rows.size(); ++index) {
    const std::string shape = format_shape(list.rows[index].facts);
    progress.show(index, shape);
    const std::vector<BenchResult> results = run_or_fail(bench, list.rows[index]);
    progress.erase();
    for (const BenchResult& result : results) {
      report.add(result);
      if (result.own.seconds) continue;
      failed = true;
      fmt::print(stderr, "cubedock: {}: {}\n", shape, result.own.fault);
    }
    if (const std::string& fault = results.front().peer.fault; !fault.empty()) {
      fmt::print(stderr, "cubedock: {}: {}: {}\n", shape, flags.peer, fault);
    }
  }
  report.finish();
  return failed || bench.peer_failed() ? exit_failed : exit_done;
}

}  // namespace cubedock::tool
