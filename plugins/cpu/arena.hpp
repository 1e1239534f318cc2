// The threads that a device's streams share. The only code that sees oneTBB.
#pragma once

#include <cstddef>
#include <memory>

namespace cubedock::cpu {

class Arena {
 public:
  /// How many threads the process may run at once.
  static std::size_t available_threads();

  explicit Arena(std::size_t threads);
  ~Arena();

  [[nodiscard]] std::size_t threads() const { return threads_; }

  /// Calls `body(context, lane)` once for each lane, and returns when all have. Lanes may run one
  /// after another, so none may wait for another to start. For the streams' threads only.
  void fork_and_join(std::size_t lanes, void (*body)(void*, std::size_t), void* context);

 private:
  struct Scheduler;

  std::size_t threads_;
  std::unique_ptr<Scheduler> scheduler_;
};

}  // namespace cubedock::cpu
