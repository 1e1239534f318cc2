#pragma once

#include "memory/timeline.hpp"

#include <deque>
#include <memory>
#include <mutex>

namespace cubedock::detail {

/// Keeps what queued work may still need and no pool owns: modules, and other people's memory.
/// Objects are destroyed outside every lock, since that may run the program's own code.
class Retirement {
 public:
  /// Destroys `object` once `uses` have finished, which may be now.
  void add(const Uses& uses, std::shared_ptr<void> object) noexcept;
  /// Destroys the oldest objects, as far as their uses have finished. Never waits.
  void poll() noexcept;

 private:
  struct Entry {
    Uses uses;
    std::shared_ptr<void> object;
  };

  [[nodiscard]] std::shared_ptr<void> take_finished();

  std::mutex mutex_;
  std::deque<Entry> entries_;
};

}  // namespace cubedock::detail
