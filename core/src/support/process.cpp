#include "support/process.hpp"

#include "support/fail.hpp"

#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <ctime>
#include <fstream>
#include <mutex>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

namespace cubedock::detail {
namespace {

const auto library_loaded = std::chrono::system_clock::now();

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

std::chrono::system_clock::time_point process_start() {
  std::string status;
  std::getline(std::ifstream{"/proc/self/stat"}, status, '\0');
  // Field 22 is the start, in ticks since boot. Field 2 is a name in brackets, and may hold spaces.
  std::istringstream fields{status.substr(status.rfind(')') + 1)};
  std::string skipped;
  for (int field = 3; field < 22; ++field) fields >> skipped;
  std::int64_t ticks = 0;
  timespec uptime{};
  if (!(fields >> ticks) || ticks == 0 || clock_gettime(CLOCK_BOOTTIME, &uptime) != 0) {
    return library_loaded;
  }
  using namespace std::chrono_literals;
  const auto boot = std::chrono::system_clock::now() - uptime.tv_sec * 1s - uptime.tv_nsec * 1ns;
  return std::min(library_loaded, boot + (ticks + 1) * (1'000'000'000ns / sysconf(_SC_CLK_TCK)));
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
