#include "memory/trace_recorder.hpp"

#include <utility>

namespace cubedock::detail {

TraceRecorder::TraceRecorder(std::filesystem::path path, Log log)
    : path_(std::move(path)), log_(std::move(log)) {}

void TraceRecorder::prepare() {
  if (file_) return;
  constexpr std::string_view header = "id,lower,upper,size\n";
  file_.emplace(path_, RunRecord::Format{"memory.trace", header}, log_).add(header);
}

void TraceRecorder::allocated(const Block& block) { live_[&block] = {next_id_++, time_++}; }

void TraceRecorder::released(const Block& block) {
  if (const auto entry = live_.extract(&block)) {
    const auto [id, lower] = entry.mapped();
    file_->add(fmt::format("{},{},{},{}\n", id, lower, time_++, block.requested));
  }
}

void TraceRecorder::finish() {
  if (!file_) return;
  while (!live_.empty()) released(*live_.begin()->first);
  file_->flush();
}

}  // namespace cubedock::detail
