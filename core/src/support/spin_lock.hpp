#pragma once

#include <atomic>
#include <chrono>
#include <thread>

namespace cubedock::detail {

/// For sections of a few dozen nanoseconds: one atomic operation where a mutex has two. A waiter
/// soon sleeps, so the rare holder that calls a driver costs no processor time.
class SpinLock {
 public:
  void lock() noexcept {
    if (held_.exchange(true, std::memory_order_acquire)) [[unlikely]] {
      lock_contended();
    }
  }

  void unlock() noexcept { held_.store(false, std::memory_order_release); }

 private:
  [[gnu::noinline]] void lock_contended() noexcept {
    for (int attempt = 0; held_.load(std::memory_order_relaxed) ||
                          held_.exchange(true, std::memory_order_acquire);) {
      if (attempt < 64) {
        ++attempt;
        std::this_thread::yield();
      } else {
        std::this_thread::sleep_for(std::chrono::microseconds{50});
      }
    }
  }

  std::atomic<bool> held_{false};
};

}  // namespace cubedock::detail
