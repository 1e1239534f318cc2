#include "support/process.hpp"

#include "support/fail.hpp"

#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdlib>
#include <mutex>
#include <utility>
#include <vector>

namespace cubedock::detail {
namespace {

class ExitActions {
 public:
  using Action = std::weak_ptr<const std::function<void()>>;

  static ExitActions& instance() {
    static auto* const actions = new ExitActions;  // Outlives every static destructor.
    return *actions;
  }

  void add(Action action) {
    const std::scoped_lock lock{mutex_};
    std::erase_if(actions_, [](const Action& other) { return other.expired(); });
    actions_.push_back(std::move(action));
  }

  void run() {
    if (!may_tear_down()) return;
    const std::scoped_lock lock{mutex_};
    for (const Action& action : actions_) {
      if (const auto finish = action.lock()) (*finish)();
    }
  }

 private:
  ExitActions() {
    pthread_atfork(nullptr, nullptr, [] { process_phase = ProcessPhase::ForkedChild; });
  }

  std::mutex mutex_;
  std::vector<Action> actions_;
};

/// Drivers add exit handlers as they go, a shader compiler's for one, and those run before ours.
/// The main thread's own destructors run earlier than any of them.
struct MainThreadExit {
  ~MainThreadExit() { ExitActions::instance().run(); }
};

}  // namespace

void fail_in_forked_child() {
  fail(ErrorCode::Unsupported,
       "cannot use cubedock in a process that was forked after a backend started, because drivers "
       "and their threads do not survive a fork; fork first, or start the child with exec");
}

void watch_process(std::weak_ptr<const std::function<void()>> finish) {
  ExitActions::instance().add(std::move(finish));
  if (syscall(SYS_gettid) == getpid()) {
    thread_local const MainThreadExit main_thread_exit;
  }
  std::atexit([] {
    ExitActions::instance().run();
    if (may_tear_down()) process_phase = ProcessPhase::Exiting;
  });
}

}  // namespace cubedock::detail
