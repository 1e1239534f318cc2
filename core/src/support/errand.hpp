// Work on another thread, for a caller that an `InterruptScope` may call away.
#pragma once

#include <cubedock/interrupt.hpp>

#include <functional>
#include <memory>
#include <optional>
#include <thread>
#include <utility>

namespace cubedock::detail {

/// Runs a job on a thread of its own, or in `wait` where the system has none to give. If its maker
/// can be interrupted, so can the job: once no one wants it, its waits throw.
class Errand {
 public:
  explicit Errand(std::function<void()> job);
  Errand(const Errand&) = delete;
  Errand& operator=(const Errand&) = delete;
  /// Gives the job up, and waits for it to end.
  ~Errand();

  /// Throws what the job threw. Call it once.
  void wait();
  /// Gives the job up, and leaves it to end by itself, at the latest as the process exits.
  void leave();

 private:
  struct State;

  std::shared_ptr<State> state_;
  std::thread thread_;
};

/// For a call that may be slow and has no wait in it to interrupt, such as a compiler's. The job
/// owns all that it uses, since an interrupted caller leaves it behind.
template <class Job>
auto run_interruptibly(Job job) {
  if (!InterruptScope::is_active()) return job();
  struct Work {
    explicit Work(Job given) : job(std::move(given)) {}

    Job job;
    std::optional<decltype(job())> result{};  ///< Destroyed first: it may need what the job owns.
  };
  const auto work = std::make_shared<Work>(std::move(job));
  Errand errand{[work] { work->result.emplace(work->job()); }};
  try {
    errand.wait();
  } catch (...) {
    errand.leave();
    throw;
  }
  return std::move(*work->result);  // NOLINT(bugprone-unchecked-optional-access): the job ended
}

}  // namespace cubedock::detail
