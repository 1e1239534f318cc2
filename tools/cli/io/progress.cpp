#include "io/progress.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

namespace cubedock::tool {

Progress::Progress(std::size_t total) : total_(total), visible_(isatty(STDERR_FILENO) != 0) {}

Progress::~Progress() { erase(); }

void Progress::show(std::size_t done, std::string_view label) {
  if (!visible_) return;
  constexpr std::size_t width = 24;
  const std::size_t filled = width * done / std::max<std::size_t>(total_, 1);
  erase();
  fmt::print(stderr, "[{:<{}}] {}/{} {}", std::string(filled, '='), width, done, total_, label);
}

void Progress::erase() {
  if (visible_) std::fputs("\r\033[K", stderr);
}

}  // namespace cubedock::tool
