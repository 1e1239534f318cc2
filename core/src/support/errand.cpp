#include "support/errand.hpp"

#include "support/process.hpp"

#include <atomic>
#include <chrono>
#include <exception>
#include <future>
#include <system_error>

namespace cubedock::detail {
namespace {

constexpr std::chrono::milliseconds poll_period{5};

struct GivenUp {};

}  // namespace

struct Errand::State {
  void run(bool is_interruptible) {
    std::exception_ptr failure;
    try {
      std::optional<InterruptScope> scope;
      if (is_interruptible) {
        scope.emplace([this] {
          if (is_given_up) throw GivenUp{};  // NOLINT(hicpp-exception-baseclass): none catches it
        });
      }
      job();
    } catch (...) {
      failure = std::current_exception();
    }
    job = nullptr;  // What it owns may be the last handle to a device.
    failure ? promise.set_exception(failure) : promise.set_value();
  }

  std::function<void()> job;
  std::atomic<bool> is_given_up{false};
  std::promise<void> promise;
  std::shared_future<void> end = promise.get_future();
  std::function<void()> at_exit = [this] { end.wait(); };
};

Errand::Errand(std::function<void()> job) : state_(std::make_shared<State>()) {
  state_->job = std::move(job);
  try {
    thread_ = std::thread{&State::run, state_, InterruptScope::is_active()};
  } catch (const std::system_error&) {
    // `wait` runs the job.
  }
}

Errand::~Errand() {
  state_->is_given_up = true;
  if (thread_.joinable()) thread_.join();
}

void Errand::wait() {
  if (!thread_.joinable()) return state_->job();
  while (state_->end.wait_for(poll_period) == std::future_status::timeout) InterruptScope::poll();
  thread_.join();
  state_->end.get();
}

void Errand::leave() {
  if (!thread_.joinable()) return;
  state_->is_given_up = true;
  watch_process(std::shared_ptr<const std::function<void()>>{state_, &state_->at_exit});
  thread_.detach();
}

}  // namespace cubedock::detail
