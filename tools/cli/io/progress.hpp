#pragma once

#include <cstddef>
#include <string_view>

namespace cubedock::tool {

/// A bar on standard error, where that is a terminal. It leaves nothing behind.
class Progress {
 public:
  explicit Progress(std::size_t total);
  ~Progress();

  /// Shows that `done` steps are over and that `label` comes next.
  void show(std::size_t done, std::string_view label);
  /// Frees the line for other output, until the next `show`.
  void erase();

 private:
  std::size_t total_;
  bool visible_;
};

}  // namespace cubedock::tool
