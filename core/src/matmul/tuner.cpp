#include "matmul/tuner.hpp"

#include "matmul/rules.hpp"
#include "matmul/run.hpp"
#include "matmul/trial.hpp"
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

constexpr std::size_t max_contenders = 24;
/// The cost model is trusted this far: a variant estimated this many times slower is not run.
constexpr double hopeless = 6;
constexpr double seconds_per_round = 1e-3;
constexpr double max_runs_per_round = 200;
constexpr std::size_t rounds = 5;

struct Contender {
  MatmulVariant variant;
  Owned<cubedock_matmul_plan> plan;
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

class Contest {
 public:
  Contest(const std::shared_ptr<DeviceContext>& device, const Kernels& kernels,
          const cubedock_matmul_problem& problem)
      : stream_(device, StreamState::Mode::Run),
        kernels_(kernels),
        problem_(problem),
        trial_(stream_, problem) {}

  /// Takes the cheapest variants, and the cheapest of each kernel.
  void admit(const std::vector<MatmulVariant>& variants) {
    // A Vulkan driver takes about a second to build a plan, so the likely ones are built together.
    std::deque<PendingPlan> plans;
    for (const MatmulVariant& variant : variants | std::views::take(max_contenders)) {
      if (variant.seconds > hopeless * variants.front().seconds) break;
      plans.push_back(start_plan(variant));
    }

    std::set<std::string> kernels_in;
    for (const MatmulVariant& variant : variants) {
      if (!contenders_.empty() &&
          variant.seconds > hopeless * contenders_.front().variant.seconds) {
        break;
      }
      if (contenders_.size() >= max_contenders && kernels_in.contains(variant.kernel)) continue;
      if (plans.empty()) plans.push_back(start_plan(variant));
      if (admit(variant, plans.front())) kernels_in.insert(variant.kernel);
      plans.pop_front();
    }
    if (contenders_.empty()) {
      fail(last_refusal_, "{}: no variant passed its trial on {}", stream_.driver().id,
           describe(problem_));
    }
  }

  /// The variants take turns, so that a drifting clock treats them alike.
  std::vector<MatmulVariant> run() {
    trial_.add_sets_past_cache();
    for (Contender& contender : contenders_) prepare(contender);
    for (std::size_t round = 0; round < rounds; ++round) {
      for (Contender& contender : contenders_) {
        const double seconds = time_on(stream_, [&] {
          contender.graph ? replay(stream_, *contender.graph) : issue_runs(stream_, contender);
        });
        contender.seconds.push_back(seconds / static_cast<double>(contender.runs));
      }
    }
    std::vector<MatmulVariant> timed;
    for (Contender& contender : contenders_) {
      std::ranges::sort(contender.seconds);
      timed.emplace_back(std::move(contender.variant)).seconds = contender.seconds[rounds / 2];
    }
    std::ranges::stable_sort(timed, {}, &MatmulVariant::seconds);
    return timed;
  }

 private:
  using PendingPlan = std::future<Owned<cubedock_matmul_plan>>;

  PendingPlan start_plan(const MatmulVariant& variant) const {
    return std::async([this, &variant] { return kernels_.create_plan(problem_, variant); });
  }

  bool admit(const MatmulVariant& variant, PendingPlan& pending) {
    const Log& log = stream_.device().settings.log;
    try {
      if (variant.scratch_size > scratch_.size()) scratch_ = stream_.allocate(variant.scratch_size);
      Owned<cubedock_matmul_plan> plan = pending.get();
      if (trial_.gives_right_result(plan.get(), scratch_)) {
        contenders_.push_back({variant, std::move(plan)});
        return true;
      }
      log(LogLevel::Warning, "{}: tuning drops {}: it gave a wrong result on {}",
          stream_.driver().id, describe(variant), describe(problem_));
    } catch (const Error& refusal) {
      last_refusal_ = refusal.code();
      if (last_refusal_ != ErrorCode::OutOfMemory && last_refusal_ != ErrorCode::Unsupported) throw;
      log(LogLevel::Info, "tuning skips {}: {}", describe(variant), refusal.what());
    }
    return false;
  }

  void prepare(Contender& contender) {
    const double once = time_on(stream_, [&] { issue_runs(stream_, contender); });
    contender.runs =
        static_cast<std::size_t>(std::clamp(seconds_per_round / once, 1.0, max_runs_per_round));
    // Short kernels outrun the host that issues them, but not a graph.
    if (contender.runs == 1 || !stream_.driver().graphs) return;
    StreamState recorder{stream_.shared_device(), StreamState::Mode::Record};
    issue_runs(recorder, contender);
    contender.graph = recorder.finish_recording();
  }

  void issue_runs(StreamState& target, const Contender& contender) {
    for (std::size_t run = 0; run < contender.runs; ++run) {
      issue(target, trial_.call(next_run_++), contender.plan.get(), scratch_);
    }
  }

  StreamState stream_;
  const Kernels& kernels_;
  const cubedock_matmul_problem& problem_;
  Trial trial_;
  Buffer scratch_;
  std::vector<Contender> contenders_;
  std::size_t next_run_ = 0;
  ErrorCode last_refusal_ = ErrorCode::Internal;
};

}  // namespace

std::vector<MatmulVariant> time_variants(const std::shared_ptr<DeviceContext>& device,
                                         const Kernels& kernels,
                                         const cubedock_matmul_problem& problem) {
  const std::vector<MatmulVariant> variants = kernels.variants(problem);
  Contest contest{device, kernels, problem};
  contest.admit(variants);
  return contest.run();
}

}  // namespace cubedock::detail
