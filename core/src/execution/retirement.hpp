#pragma once

#include "memory/backlog.hpp"

#include <cstdint>
#include <memory>
#include <mutex>

namespace cubedock::detail {

/// Keeps what queued work may still need and no pool owns: modules, and other people's memory.
/// Objects are destroyed outside every lock, since that may run the program's own code.
class Retirement {
 public:
  /// Destroys `object`, which holds `size` bytes, once `uses` have finished, which may be now.
  void add(const Uses& uses, std::shared_ptr<void> object, std::uint64_t size = 0) noexcept;
  /// Destroys the objects whose uses have finished. Never waits.
  void poll() noexcept;
  /// Does so too, and waits while the host is so far ahead that many objects hold much memory.
  void keep_pace();

 private:
  [[nodiscard]] std::shared_ptr<void> take_finished();

  std::mutex mutex_;
  Backlog<std::shared_ptr<void>> backlog_;
};

}  // namespace cubedock::detail
