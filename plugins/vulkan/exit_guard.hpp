#pragma once

#include <functional>
#include <memory>
#include <shared_mutex>

namespace cubedock::vulkan {

/// Drivers and layers take themselves apart in exit handlers, while the device may still be working
/// and before the destructors of the program's own statics. A guard made after a driver has loaded
/// acts ahead of that: it runs `on_exit`, and from then on admits nobody to the driver.
class ExitGuard {
 public:
  /// Holds the exit back while it lives. It is false once the process is exiting.
  using Pass = std::shared_lock<std::shared_mutex>;

  explicit ExitGuard(std::function<void()> on_exit = {});

  [[nodiscard]] Pass try_enter() const;
  /// Throws once the process is exiting.
  [[nodiscard]] Pass enter() const;
  /// Runs `teardown` unless the process is exiting. `on_exit` does not run afterwards.
  void close(const std::function<void()>& teardown) const;

 private:
  struct State;

  std::shared_ptr<State> state_;
};

}  // namespace cubedock::vulkan
