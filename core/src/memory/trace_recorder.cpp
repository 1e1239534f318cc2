#include "memory/trace_recorder.hpp"

#include "support/fail.hpp"

#include <cerrno>
#include <system_error>
#include <utility>

namespace cubedock::detail {

TraceRecorder::TraceRecorder(std::filesystem::path path, Log log)
    : path_(std::move(path)), log_(std::move(log)) {}

void TraceRecorder::prepare() {
  if (file_.is_open()) return;
  file_.open(path_);
  if (!file_.is_open()) {
    fail(ErrorCode::InvalidConfig, "memory.trace: cannot create {}: {}", path_.string(),
         std::generic_category().message(errno));
  }
  file_ << "id,lower,upper,size\n";
}

void TraceRecorder::allocated(const Block& block) { live_[&block] = {next_id_++, time_++}; }

void TraceRecorder::released(const Block& block) {
  if (const auto entry = live_.extract(&block)) {
    const auto [id, lower] = entry.mapped();
    file_ << fmt::format("{},{},{},{}\n", id, lower, time_++, block.requested);
  }
}

void TraceRecorder::finish() {
  if (!file_.is_open()) return;
  while (!live_.empty()) released(*live_.begin()->first);
  if (!file_.flush()) log_(LogLevel::Warning, "could not write all of {}", path_.string());
}

}  // namespace cubedock::detail
