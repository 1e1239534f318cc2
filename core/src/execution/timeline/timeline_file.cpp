#include "execution/timeline/timeline_file.hpp"

#include <nlohmann/json.hpp>

#include <cmath>
#include <utility>

namespace cubedock::detail {
namespace {

constexpr RunRecord::Format timeline_format{"log.timeline", "[\n{\"ph\":\"M\",", "\n]\n"};

std::string quoted(std::string_view text) {
  return nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

/// To the nanosecond, so that commands which abut do not overlap once rounded.
double microseconds(double seconds) { return std::round(seconds * 1e9) / 1e3; }

}  // namespace

TimelineFile::TimelineFile(const std::filesystem::path& path, Log log)
    : file_(path, timeline_format, std::move(log)) {}

double TimelineFile::now() const {
  return std::chrono::duration<double>{std::chrono::steady_clock::now() - origin_}.count();
}

std::uint32_t TimelineFile::add_device(std::string_view name) {
  const std::scoped_lock lock{mutex_};
  // A device is the first event of all.
  const char* const before = devices_++ == 0 ? "[\n" : ",\n";
  file_.add(fmt::format(R"({}{{"ph":"M","name":"process_name","pid":{},"args":{{"name":{}}}}})",
                        before, devices_, quoted(name)));
  file_.flush();
  return devices_;
}

void TimelineFile::add_stream(Track track) {
  add(fmt::format(
      R"({{"ph":"M","name":"thread_name","pid":{},"tid":{},"args":{{"name":"stream {}"}}}})",
      track.device, track.stream + 1, track.stream));
}

void TimelineFile::add_command(Track track, std::string_view name, std::string_view detail,
                               double start, double end) {
  add(fmt::format(
      R"({{"ph":"X","name":{},"pid":{},"tid":{},"ts":{:.3f},"dur":{:.3f},"args":{{"detail":{}}}}})",
      quoted(name), track.device, track.stream + 1, microseconds(start),
      microseconds(end) - microseconds(start), quoted(detail)));
}

void TimelineFile::add_moment(Track track, std::string_view name, std::string_view detail) {
  add(fmt::format(R"({{"ph":"i","name":{},"pid":{},"tid":{},"ts":{:.3f},"args":{{"detail":{}}}}})",
                  quoted(name), track.device, track.stream + 1, microseconds(now()),
                  quoted(detail)));
}

void TimelineFile::add_memory(std::uint32_t device, const MemoryCounters& counters) {
  add(fmt::format(
      R"({{"ph":"C","name":"bytes","pid":{},"ts":{:.3f},"args":{{"in use":{},"reserved":{}}}}})",
      device, microseconds(now()), counters.bytes_in_use, counters.bytes_reserved));
}

void TimelineFile::flush() {
  const std::scoped_lock lock{mutex_};
  file_.flush();
}

void TimelineFile::add(const std::string& event) {
  const std::scoped_lock lock{mutex_};
  file_.add(",\n" + event);
}

}  // namespace cubedock::detail
