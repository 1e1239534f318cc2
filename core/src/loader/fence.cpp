#include "loader/fence.hpp"

#include <cubedock/interrupt.hpp>

#include <algorithm>
#include <chrono>
#include <thread>

namespace cubedock::detail {
namespace {

using Clock = std::chrono::steady_clock;

/// A sleep lasts some 60 µs longer than asked, which would show in a shorter wait than this.
constexpr Clock::duration sleepless_time = std::chrono::milliseconds{2};
/// After that, a wait sleeps for this part of its length so far.
constexpr int sleep_divisor = 128;
constexpr Clock::duration longest_sleep = std::chrono::milliseconds{2};

}  // namespace

cubedock_status wait_for_fence(const cubedock_plugin& plugin, cubedock_fence* fence,
                               CallError& error) {
  if (!InterruptScope::is_active()) return plugin.wait_for_fence(fence, &error);
  for (const Clock::time_point start = Clock::now();; InterruptScope::poll()) {
    std::uint32_t reached = 0;
    const cubedock_status status = plugin.query_fence(fence, &reached, &error);
    if (status != CUBEDOCK_OK || reached != 0) return status;
    if (const Clock::duration waited = Clock::now() - start; waited < sleepless_time) {
      std::this_thread::yield();
    } else {
      std::this_thread::sleep_for(std::min(waited / sleep_divisor, longest_sleep));
    }
  }
}

}  // namespace cubedock::detail
