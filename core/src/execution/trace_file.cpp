#include "execution/trace_file.hpp"

#include "support/arithmetic.hpp"
#include "support/fail.hpp"

#include <nlohmann/json.hpp>

#include <cerrno>
#include <cmath>
#include <system_error>
#include <utility>

namespace cubedock::detail {
namespace {

constexpr std::string_view ending = "\n]\n";

std::string quoted(std::string_view text) {
  return nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

/// To the nanosecond, so that commands which abut do not overlap once rounded.
double microseconds(double seconds) { return std::round(seconds * 1e9) / 1e3; }

}  // namespace

TraceFile::TraceFile(std::filesystem::path path, Log log)
    : path_(std::move(path)), log_(std::move(log)), file_(path_) {
  if (!file_.is_open()) {
    fail(ErrorCode::InvalidConfig, "log.timeline: cannot create {}: {}", path_.string(),
         std::generic_category().message(errno));
  }
  write_out();
}

double TraceFile::now() const {
  return std::chrono::duration<double>{std::chrono::steady_clock::now() - origin_}.count();
}

std::uint32_t TraceFile::add_device(std::string_view name) {
  std::unique_lock lock{mutex_};
  const std::uint32_t device = ++devices_;
  lock.unlock();
  add(fmt::format(R"({{"ph":"M","name":"process_name","pid":{},"args":{{"name":{}}}}})", device,
                  quoted(name)));
  return device;
}

void TraceFile::add_stream(Track track) {
  add(fmt::format(
      R"({{"ph":"M","name":"thread_name","pid":{},"tid":{},"args":{{"name":"stream {}"}}}})",
      track.device, track.stream + 1, track.stream));
}

void TraceFile::add_command(Track track, std::string_view name, std::string_view detail,
                            double start, double end) {
  add(fmt::format(
      R"({{"ph":"X","name":{},"pid":{},"tid":{},"ts":{:.3f},"dur":{:.3f},"args":{{"detail":{}}}}})",
      quoted(name), track.device, track.stream + 1, microseconds(start),
      microseconds(end) - microseconds(start), quoted(detail)));
}

void TraceFile::add_memory(std::uint32_t device, const MemoryCounters& counters) {
  add(fmt::format(
      R"({{"ph":"C","name":"bytes","pid":{},"ts":{:.3f},"args":{{"in use":{},"reserved":{}}}}})",
      device, microseconds(now()), counters.bytes_in_use, counters.bytes_reserved));
}

void TraceFile::flush() {
  const std::scoped_lock lock{mutex_};
  write_out();
}

void TraceFile::add(const std::string& event) {
  const std::scoped_lock lock{mutex_};
  unwritten_ += std::exchange(has_events_, true) ? ",\n" : "\n";
  unwritten_ += event;
  if (unwritten_.size() >= mib) write_out();
}

void TraceFile::write_out() {
  if (file_ && !(file_ << unwritten_ << ending).flush().seekp(-std::ssize(ending), std::ios::cur)) {
    log_(LogLevel::Warning, "could not write all of {}", path_.string());
  }
  unwritten_.clear();
}

}  // namespace cubedock::detail
