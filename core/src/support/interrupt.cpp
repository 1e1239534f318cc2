#include <cubedock/interrupt.hpp>

#include <utility>

namespace cubedock {
namespace {

constexpr std::chrono::milliseconds check_period{20};

thread_local InterruptScope* innermost = nullptr;

}  // namespace

InterruptScope::InterruptScope(std::function<void()> check) noexcept
    : check_(std::move(check)), outer_(std::exchange(innermost, this)) {}

InterruptScope::~InterruptScope() { innermost = outer_; }

void InterruptScope::poll() {
  if (!is_active()) return;
  InterruptScope& scope = *innermost;
  const auto now = std::chrono::steady_clock::now();
  if (now < scope.due_) return;
  // The first poll only starts the clock, so that a short call is never checked.
  if (std::exchange(scope.due_, now + check_period) == decltype(now){}) return;
  const InterruptScope unchecked{nullptr};
  scope.check_();
}

bool InterruptScope::is_active() noexcept { return innermost != nullptr && innermost->check_; }

}  // namespace cubedock
