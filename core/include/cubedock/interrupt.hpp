// Ending a wait early, such as on Ctrl-C.
#pragma once

#include <cubedock/export.hpp>

#include <chrono>
#include <functional>

namespace cubedock {

/// While it lives, a call of this thread's that takes long calls `check` about every 20 ms. What
/// that throws ends the call. Work that was queued goes on, a transfer may be partly done, and the
/// next call works. `check` may use the library, and is not called meanwhile.
///
/// Such a thread polls the device where another would block. Scopes nest, and the innermost counts.
/// Let none outlive a device, since to close one is a wait that cannot be given up.
class CUBEDOCK_API InterruptScope {
 public:
  explicit InterruptScope(std::function<void()> check) noexcept;
  InterruptScope(const InterruptScope&) = delete;
  InterruptScope& operator=(const InterruptScope&) = delete;
  ~InterruptScope();

  /// Calls the check of this thread's scope, if it has one and that is due.
  static void poll();
  [[nodiscard]] static bool is_active() noexcept;

 private:
  std::function<void()> check_;
  InterruptScope* outer_;
  std::chrono::steady_clock::time_point due_{};
};

}  // namespace cubedock
