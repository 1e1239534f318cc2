#include "execution/timeline/timeline_recorder.hpp"

#include "execution/timeline/clock.hpp"

#include <algorithm>
#include <utility>

namespace cubedock::detail {
namespace {

constexpr std::uint64_t commands_between_collections = 256;
/// Some drivers give a difference in single precision, so the anchor is kept this near.
constexpr double max_seconds_from_anchor = 0.1;

}  // namespace

TimelineRecorder::TimelineRecorder(const Driver& driver, const Log& log,
                                   std::shared_ptr<TimelineFile> file)
    : driver_(driver),
      log_(log),
      file_(std::move(file)),
      device_(file_->add_device(fmt::format("{} ({})", driver.id, driver.info.name))) {
  if (!driver.timing) return;
  clock_stream_ = driver.create("create a stream", driver.table.destroy_stream,
                                driver.table.create_stream, driver.device());
  // The first reading may be slow to start. The second ties the device's clock to the file's.
  for (int reading = 0; reading < 2; ++reading) {
    anchor_ = read_clock(clock_stream_.get());
    static_cast<void>(resolve(anchor_));
  }
}

void TimelineRecorder::begin(Use use, cubedock_stream* stream, std::string_view name,
                             std::string_view detail) {
  Span span{use, std::string{name}, std::string{detail}, read_clock(stream)};
  const std::scoped_lock lock{mutex_};
  const auto [entry, is_new] = streams_.try_emplace(use.stream->id());
  if (is_new) file_->add_stream({device_, entry->first});
  entry->second.spans.push_back(std::move(span));
  ++begun_since_collecting_;
}

void TimelineRecorder::end(StreamId stream_id, cubedock_stream* stream) noexcept {
  try {
    Reading reading = read_clock(stream);
    const std::scoped_lock lock{mutex_};
    Span& span = streams_[stream_id].spans.back();
    span.end = std::move(reading);
    span.has_ended = true;
  } catch (const Error& failure) {
    withdraw(stream_id);
    log_(LogLevel::Warning, "the timeline lacks a command: {}", failure.what());
  }
}

void TimelineRecorder::withdraw(StreamId stream_id) {
  const std::scoped_lock lock{mutex_};
  streams_[stream_id].spans.pop_back();
}

void TimelineRecorder::collect() {
  const std::scoped_lock lock{mutex_};
  begun_since_collecting_ = 0;
  for (auto& [stream_id, stream] : streams_) {
    auto& spans = stream.spans;
    while (!spans.empty() && spans.front().has_ended && spans.front().use.known_reached()) {
      const Span span = std::move(spans.front());
      spans.pop_front();
      const double start = std::max(resolve(span.start), stream.written_until);
      stream.written_until = std::max(resolve(span.end), start);
      file_->add_command({device_, stream_id}, span.name, span.detail, start, stream.written_until);
    }
  }
}

void TimelineRecorder::collect_if_many() {
  Uses latest;
  std::unique_lock lock{mutex_};
  if (begun_since_collecting_ < commands_between_collections) return;
  for (const auto& [stream_id, stream] : streams_) {
    if (!stream.spans.empty()) latest.add(stream.spans.back().use);
  }
  lock.unlock();
  for (const Use& use : latest) static_cast<void>(use.stream->poll(use.position));
  collect();
}

void TimelineRecorder::flush() {
  collect();
  file_->flush();
}

TimelineRecorder::Reading TimelineRecorder::read_clock(cubedock_stream* stream) const {
  if (!driver_.timing) return {nullptr, file_->now()};
  return {create_timestamp(driver_, stream), file_->now()};
}

double TimelineRecorder::resolve(const Reading& reading) {
  if (!reading.timestamp) return reading.seconds;
  const double since = seconds_between(driver_, anchor_.timestamp.get(), reading.timestamp.get());
  const double seconds = anchor_.seconds + since;
  if (since > max_seconds_from_anchor) anchor_ = {reading.timestamp, seconds};
  return seconds;
}

}  // namespace cubedock::detail
