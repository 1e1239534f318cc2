#include "io/progress.hpp"

#include <indicators/progress_bar.hpp>
#include <unistd.h>

#include <iostream>
#include <string>

namespace cubedock::tool {

namespace option = indicators::option;

struct Progress::Bar : indicators::ProgressBar {
  explicit Bar(std::size_t total)
      : ProgressBar(option::BarWidth{24}, option::MaxProgress{total}, option::ShowElapsedTime{true},
                    option::ShowPercentage{true}, option::Stream{std::cerr}) {}
};

Progress::Progress(std::size_t total) {
  if (isatty(STDERR_FILENO) != 0) bar_ = std::make_unique<Bar>(total);
}

Progress::~Progress() { erase(); }

void Progress::show(std::size_t done, std::string_view label) {
  if (!bar_) return;
  erase();
  bar_->set_option(option::PostfixText{std::string{label}});
  bar_->set_progress(done);
}

void Progress::erase() {
  if (bar_) std::cerr << "\r\033[K" << std::flush;
}

}  // namespace cubedock::tool
