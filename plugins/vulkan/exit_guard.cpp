#include "exit_guard.hpp"

#include <cubedock/error.hpp>

#include <cxxabi.h>
#include <unistd.h>

#include <mutex>
#include <utility>

namespace cubedock::vulkan {

struct ExitGuard::State {
  std::shared_mutex mutex;
  bool closed = false;
  std::function<void()> on_exit;
  pid_t process = getpid();

  void close(const std::function<void()>& last_act) {
    // A forked child inherits the handler, but neither the driver's threads nor a usable mutex.
    if (getpid() != process) return;
    const std::scoped_lock lock{mutex};
    if (!std::exchange(closed, true) && last_act) last_act();
  }
};

ExitGuard::ExitGuard(std::function<void()> on_exit) : state_(std::make_shared<State>()) {
  state_->on_exit = std::move(on_exit);
  const auto handler = [](void* argument) {
    const std::unique_ptr<std::weak_ptr<State>> watched{
        static_cast<std::weak_ptr<State>*>(argument)};
    if (const auto state = watched->lock()) state->close(state->on_exit);
  };
  // Unlike std::atexit, this passes an argument.
  abi::__cxa_atexit(handler, new std::weak_ptr<State>(state_), nullptr);
}

ExitGuard::Pass ExitGuard::try_enter() const {
  Pass pass{state_->mutex};
  if (state_->closed) pass.unlock();
  return pass;
}

ExitGuard::Pass ExitGuard::enter() const {
  Pass pass = try_enter();
  if (!pass) throw Error(ErrorCode::Unavailable, "the Vulkan driver has shut down for the exit");
  return pass;
}

void ExitGuard::close(const std::function<void()>& teardown) const { state_->close(teardown); }

}  // namespace cubedock::vulkan
