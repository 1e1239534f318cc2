#include "operation/tuning/tuner.hpp"

#include "operation/issue.hpp"
#include "operation/kernel_set.hpp"
#include "operation/tuning/trial.hpp"
#include "support/fail.hpp"

#include <algorithm>
#include <chrono>
#include <deque>
#include <functional>
#include <future>
#include <ranges>
#include <set>
#include <utility>

namespace cubedock::detail {
namespace {

constexpr std::size_t max_candidates = 24;
/// The cost model is trusted this far: a variant estimated this many times slower is not run.
constexpr double hopeless = 6;
constexpr double seconds_per_round = 1e-3;
constexpr double max_runs_per_round = 200;
constexpr std::size_t rounds = 5;
constexpr std::uint64_t max_operand_sets = 16;

struct Candidate {
  KernelVariant variant;
  PreparedCall prepared;
  std::size_t runs = 1;
  std::shared_ptr<GraphState> graph{};
  std::vector<double> seconds{};
};

double time_on(StreamState& stream, const std::function<void()>& commands) {
  const Driver& driver = stream.driver();
  if (!driver.timing) {
    stream.device_stream("tuning").synchronize();
    const auto start = std::chrono::steady_clock::now();
    commands();
    stream.device_stream("tuning").synchronize();
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }
  const auto start = create_timestamp(stream);
  commands();
  return seconds_between(driver, start.get(), create_timestamp(stream).get());
}

class Tuner {
 public:
  Tuner(const std::shared_ptr<DeviceContext>& device, const KernelSet& kernels,
        const Problem& problem)
      : stream_(device, StreamState::Mode::Run),
        kernels_(kernels),
        problem_(problem),
        trial_(stream_, problem) {}

  /// Takes the cheapest variants, and the cheapest of each kernel.
  void admit(const std::vector<KernelVariant>& variants) {
    // A Vulkan driver takes about a second to build a plan, so the likely ones are built together.
    std::deque<PendingPlan> plans;
    for (const KernelVariant& variant : variants | std::views::take(max_candidates)) {
      if (variant.seconds > hopeless * variants.front().seconds) break;
      plans.push_back(start_plan(variant));
    }

    std::set<std::string> kernels_in;
    for (const KernelVariant& variant : variants) {
      if (!candidates_.empty() &&
          variant.seconds > hopeless * candidates_.front().variant.seconds) {
        break;
      }
      if (candidates_.size() >= max_candidates && kernels_in.contains(variant.kernel)) continue;
      if (plans.empty()) plans.push_back(start_plan(variant));
      if (admit(variant, plans.front())) kernels_in.insert(variant.kernel);
      plans.pop_front();
    }
    if (candidates_.empty()) {
      fail(last_refusal_, "{}: no variant passed its trial on {}", stream_.driver().id,
           problem_.facts.describe());
    }
  }

  /// The variants take turns, so that a drifting clock treats them alike.
  std::vector<KernelVariant> run() {
    trial_.add_sets_past_cache(max_operand_sets);
    for (Candidate& candidate : candidates_) prepare(candidate);
    for (std::size_t round = 0; round < rounds; ++round) {
      for (Candidate& candidate : candidates_) {
        const double seconds = time_on(stream_, [&] {
          candidate.graph ? replay(stream_, *candidate.graph) : issue_runs(stream_, candidate);
        });
        candidate.seconds.push_back(seconds / static_cast<double>(candidate.runs));
      }
    }
    std::vector<KernelVariant> timed;
    for (Candidate& candidate : candidates_) {
      std::ranges::sort(candidate.seconds);
      timed.emplace_back(std::move(candidate.variant)).seconds = candidate.seconds[rounds / 2];
    }
    std::ranges::stable_sort(timed, {}, &KernelVariant::seconds);
    return timed;
  }

 private:
  using PendingPlan = std::future<PreparedCall>;

  PendingPlan start_plan(const KernelVariant& variant) const {
    return std::async(
        [this, &variant] { return kernels_.prepare(stream_.shared_device(), problem_, variant); });
  }

  bool admit(const KernelVariant& variant, PendingPlan& pending) {
    const Log& log = stream_.device().settings.log;
    try {
      PreparedCall prepared = pending.get();
      if (prepared.scratch_size > scratch_.size())
        scratch_ = stream_.allocate(prepared.scratch_size);
      trial_.reset();
      issue(stream_, trial_.call(0), prepared, scratch_);
      const std::string fault = trial_.check().fault;
      if (fault.empty()) {
        candidates_.push_back({variant, std::move(prepared)});
        return true;
      }
      log(LogLevel::Warning, "{}: tuning drops {}: it gave a wrong result on {}: {}",
          stream_.driver().id, describe(variant), problem_.facts.describe(), fault);
    } catch (const Error& refusal) {
      last_refusal_ = refusal.code();
      if (last_refusal_ != ErrorCode::OutOfMemory && last_refusal_ != ErrorCode::Unsupported) throw;
      log(LogLevel::Info, "tuning skips {}: {}", describe(variant), refusal.what());
    }
    return false;
  }

  void prepare(Candidate& candidate) {
    const double once = time_on(stream_, [&] { issue_runs(stream_, candidate); });
    candidate.runs =
        static_cast<std::size_t>(std::clamp(seconds_per_round / once, 1.0, max_runs_per_round));
    // Short kernels outrun the host that issues them, but not a graph.
    if (candidate.runs == 1 || !stream_.driver().graphs) return;
    StreamState recorder{stream_.shared_device(), StreamState::Mode::Record};
    issue_runs(recorder, candidate);
    candidate.graph = recorder.finish_recording();
  }

  void issue_runs(StreamState& target, const Candidate& candidate) {
    for (std::size_t run = 0; run < candidate.runs; ++run) {
      issue(target, trial_.call(next_run_++), candidate.prepared, scratch_);
    }
  }

  StreamState stream_;
  const KernelSet& kernels_;
  const Problem& problem_;
  Trial trial_;
  Buffer scratch_;
  std::vector<Candidate> candidates_;
  std::size_t next_run_ = 0;
  ErrorCode last_refusal_ = ErrorCode::Internal;
};

}  // namespace

std::vector<KernelVariant> time_variants(const std::shared_ptr<DeviceContext>& device,
                                         const KernelSet& kernels, const Problem& problem) {
  const std::vector<KernelVariant> variants = kernels.variants(problem);
  Tuner tuner{device, kernels, problem};
  tuner.admit(variants);
  return tuner.run();
}

}  // namespace cubedock::detail
