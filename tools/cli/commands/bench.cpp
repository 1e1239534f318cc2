#include "bench/bench_report.hpp"
#include "bench/chain.hpp"
#include "bench/measure.hpp"
#include "bench/nvidia_card.hpp"
#include "bench/own_side.hpp"
#include "bench/workload.hpp"
#include "commands/commands.hpp"
#include "io/files_in_use.hpp"
#include "io/progress.hpp"
#include "io/text.hpp"
#include "peer_loader.hpp"

#include <algorithm>

namespace cubedock::tool {
namespace {

/// The chosen variant, then the cheapest others that agree with the flags.
std::vector<MatmulVariant> select_variants(const Device& device, const Problem& problem,
                                           const BenchFlags& flags) {
  const auto& [kernel, params] = flags.choice;
  const auto [a, b, d] = layouts_of(problem);
  const MatmulSelection selection =
      explain_matmul(device, d, a, b, options_for(problem, flags.choice));
  std::vector<MatmulVariant> variants{selection.chosen};
  for (const MatmulVariant& candidate : selection.candidates) {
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

std::string describe_types(const ShapeList& list) {
  const Problem& first = list.rows.front().problem;
  if (std::ranges::any_of(list.rows, [&](auto& row) { return row.problem.dtype != first.dtype; })) {
    return {};
  }
  std::string text{to_string(first.dtype)};
  if (first.out_dtype != first.dtype) text += fmt::format(" to {}", to_string(first.out_dtype));
  if (first.precision != Precision::Full) text += fmt::format(" ({})", to_string(first.precision));
  return text;
}

class Bench {
 public:
  Bench(const BenchFlags& flags, const Device& device, const PeerDevice& described)
      : flags_(flags),
        device_(device),
        card_(described),
        peer_(flags.peer.empty() ? nullptr : load_matmul_peer(flags.peer, described)),
        device_clock_(offers(device, "cubedock.timing") && (!peer_ || peer_->has_device_clock())),
        own_(device, device_clock_) {}

  [[nodiscard]] std::string peer_description() const { return peer_ ? peer_->description() : ""; }
  [[nodiscard]] bool peer_failed() const { return peer_failed_; }

  /// A result for each variant, the chosen one first.
  std::vector<BenchResult> run(const ShapeRow& shape) {
    const Problem& problem = shape.problem;
    const std::vector<MatmulVariant> variants = select_variants(device_, problem, flags_);
    if (!pattern_ || pattern_->dtype != problem.dtype) pattern_ = Pattern::random(problem.dtype);
    std::optional<Chain> chain;
    if (flags_.chain > 0) chain.emplace(problem, flags_.chain, *pattern_);
    Workload workload = chain ? chain->workload : make_workload(problem, *pattern_, device_.info());
    workload.from_graph = !flags_.no_graph && offers(device_, "cubedock.graphs");
    own_.load(workload);

    std::vector<Entrant> entrants;
    for (const MatmulVariant& variant : variants) {
      // The first goes through selection as a program's call would.
      const KernelFlags choice =
          entrants.empty() ? flags_.choice : KernelFlags{variant.kernel, variant.params};
      entrants.push_back({format_variant(variant), own_.contender(options_for(problem, choice))});
    }
    BenchResult common{.shape = &shape};
    common.peer.fault = enter_peer(workload, entrants);
    measure(entrants, workload, Reference(workload, chain ? chain->collapsed : *pattern_),
            timing_plan());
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
  /// Returns why the peer does not take part, if it does not.
  std::string enter_peer(const Workload& workload, std::vector<Entrant>& entrants) {
    if (!peer_) return {};
    try {
      for (auto& contender : peer_->contenders(workload)) {
        entrants.push_back({flags_.peer, std::move(contender)});
      }
      return {};
    } catch (const Error& error) {
      if (!concerns_one_shape(error)) throw;
      return error.what();
    }
  }

  [[nodiscard]] TimingPlan timing_plan() const {
    const bool brief = flags_.variants > 0;
    return {.seconds = flags_.seconds.value_or(brief ? 0.005 : 0.05),
            .batch_seconds = (device_clock_ ? 1e-3 : 5e-3) / (brief ? 2 : 1),
            .turns = brief ? 2U : 3U};
  }

  const BenchFlags& flags_;
  Device device_;
  NvidiaCard card_;
  std::unique_ptr<MatmulPeer> peer_;
  bool device_clock_;
  OwnSide own_;
  std::optional<Pattern> pattern_;
  bool peer_failed_ = false;
};

/// A shape that is refused or too large fails alone; any other error ends the run.
std::vector<BenchResult> run_or_fail(Bench& bench, const ShapeRow& shape) {
  try {
    return bench.run(shape);
  } catch (const Error& error) {
    if (!concerns_one_shape(error)) {
      throw Error(error.code(), fmt::format("{}: {}", format_shape(shape.problem), error.what()));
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
      select_variants(device, shape.problem, flags);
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
  const Runtime runtime{common.load_config()};
  check_files(runtime, {.inputs = {flags.shapes.file}, .outputs = {flags.csv, flags.plot}});
  const Device device = common.open_device(runtime);
  require_a_runnable_shape(device, list, flags);

  Bench bench(flags, device, describe_for_peer(runtime, device));
  BenchReport report(flags, common.json, list,
                     {device.id(), device.info(), describe_types(list), bench.peer_description()});
  Progress progress(list.rows.size());
  bool failed = false;
  for (std::size_t index = 0; index < list.rows.size(); ++index) {
    const std::string shape = format_shape(list.rows[index].problem);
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
