#include "support/log.hpp"

#include <cstdio>

namespace cubedock::detail {

void Log::write(LogLevel level, std::string_view message) const noexcept {
  try {
    if (config_.sink) {
      config_.sink(level, message);
    } else {
      fmt::print(stderr, "cubedock: {}: {}\n", to_string(level), message);
    }
  } catch (...) {
    // Plugins and destructors log, and neither can take an exception.
  }
}

}  // namespace cubedock::detail
