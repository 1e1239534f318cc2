#include "memory/trace_recorder.hpp"

#include <iterator>
#include <utility>

namespace cubedock::detail {

TraceRecorder::TraceRecorder(std::filesystem::path path, Log log)
    : path_(std::move(path)), log_(std::move(log)) {}

void TraceRecorder::prepare() {
  if (file_) return;
  constexpr std::string_view header = "id,lower,upper,size\n";
  file_.emplace(path_, RunRecord::Format{"memory.trace", header}, log_,
                [this] { return live_rows(); });
  file_->add(header);
}

void TraceRecorder::allocated(const Block& block) { live_[&block] = {next_id_++, time_++}; }

void TraceRecorder::released(const Block& block) {
  if (const auto entry = live_.extract(&block)) {
    const auto [id, lower] = entry.mapped();
    file_->add(fmt::format("{},{},{},{}\n", id, lower, time_++, block.requested));
  }
}

void TraceRecorder::flush() {
  if (file_ && std::exchange(flushed_at_, time_) != time_) file_->flush();
}

void TraceRecorder::finish() {
  if (!file_) return;
  while (!live_.empty()) released(*live_.begin()->first);
  file_->flush();
}

std::string TraceRecorder::live_rows() const {
  std::string rows;
  for (const auto& [block, row] : live_) {
    fmt::format_to(std::back_inserter(rows), "{},{},{},{}\n", row.id, row.lower, time_,
                   block->requested);
  }
  return rows;
}

}  // namespace cubedock::detail
