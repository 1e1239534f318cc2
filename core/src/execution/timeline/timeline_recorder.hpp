#pragma once

#include "execution/timeline/timeline_file.hpp"
#include "loader/driver.hpp"
#include "memory/stream_progress.hpp"

#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>

namespace cubedock::detail {

/// Times a device's commands on its own clock, or without one as they are issued.
class TimelineRecorder {
 public:
  TimelineRecorder(const Driver& driver, const Log& log, std::shared_ptr<TimelineFile> file);

  /// The caller of these three has the right to issue to the stream.
  void begin(Use use, cubedock_stream* stream, std::string_view name, std::string_view detail);
  void end(StreamId stream_id, cubedock_stream* stream) noexcept;
  void withdraw(StreamId stream_id);

  /// Writes the commands that are known to have finished.
  void collect();
  /// The same, unless few commands are waiting. It asks the streams how far they are.
  void collect_if_many();
  void flush();

  /// Marks what the host has just done for a stream, which has had a command.
  void note_moment(StreamId stream_id, std::string_view name, std::string_view detail) {
    file_->add_moment({device_, stream_id}, name, detail);
  }
  void note_memory(const MemoryCounters& counters) { file_->add_memory(device_, counters); }

 private:
  struct Reading {
    std::shared_ptr<cubedock_timestamp> timestamp;
    double seconds = 0;  ///< On the file's clock: at first, when it was issued.
  };

  struct Span {
    Use use;
    std::string name;
    std::string detail;
    Reading start;
    Reading end{};
    bool has_ended = false;
  };

  struct Stream {
    std::deque<Span> spans;
    double written_until = 0;
  };

  [[nodiscard]] Reading read_clock(cubedock_stream* stream) const;
  [[nodiscard]] double resolve(const Reading& reading);

  const Driver& driver_;
  const Log& log_;
  const std::shared_ptr<TimelineFile> file_;
  const std::uint32_t device_;
  Owned<cubedock_stream> clock_stream_;

  std::mutex mutex_;
  Reading anchor_;
  std::map<StreamId, Stream> streams_;
  std::uint64_t begun_since_collecting_ = 0;
};

}  // namespace cubedock::detail
