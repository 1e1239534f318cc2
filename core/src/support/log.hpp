#pragma once

#include <cubedock/config.hpp>

#include <fmt/format.h>

#include <string_view>
#include <utility>

namespace cubedock::detail {

class Log {
 public:
  explicit Log(LogConfig config = {}) : config_(std::move(config)) {}

  [[nodiscard]] bool wants(LogLevel level) const { return level >= config_.level; }

  template <class... Arguments>
  void operator()(LogLevel level, fmt::format_string<const Arguments&...> format,
                  const Arguments&... arguments) const {
    if (wants(level)) write(level, fmt::format(format, arguments...));
  }

 private:
  void write(LogLevel level, std::string_view message) const noexcept;

  LogConfig config_;
};

}  // namespace cubedock::detail
