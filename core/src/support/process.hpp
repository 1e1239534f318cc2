// The process's start, and the two moments after which drivers are not to be trusted: a fork, and
// the exit.
#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>

namespace cubedock::detail {

enum class ProcessPhase : std::uint8_t { Running, Exiting, ForkedChild };

/// A fact about the whole process, and so the library's one global.
inline std::atomic<ProcessPhase> process_phase{ProcessPhase::Running};

inline bool in_forked_child() {
  return process_phase.load(std::memory_order_relaxed) == ProcessPhase::ForkedChild;
}

/// Where this is false, destructors leave a driver's objects to the operating system.
inline bool may_tear_down() {
  return process_phase.load(std::memory_order_relaxed) == ProcessPhase::Running;
}

[[noreturn]] void fail_in_forked_child();

inline void check_not_forked() {
  if (in_forked_child()) [[unlikely]] {
    fail_in_forked_child();
  }
}

/// Up to a clock tick late, and never early. A child that was forked with this library loaded
/// counts from when its parent loaded it.
[[nodiscard]] std::chrono::system_clock::time_point process_start();

/// Call this once a driver has started, so that it acts before the driver's own exit handlers.
/// `finish`, if it still lives then, runs as the process exits.
void watch_process(std::weak_ptr<const std::function<void()>> finish = {});

}  // namespace cubedock::detail
