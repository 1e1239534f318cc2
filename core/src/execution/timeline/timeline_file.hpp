#pragma once

#include "support/log.hpp"
#include "support/run_record.hpp"

#include <cubedock/buffer.hpp>

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <mutex>
#include <string>
#include <string_view>

namespace cubedock::detail {

/// A timeline in Chrome's trace format, with a process for each device and a thread for each
/// stream. The file is whole JSON at all times. Any thread may call it.
class TimelineFile {
 public:
  struct Track {
    std::uint32_t device;
    std::uint32_t stream;
  };

  /// Throws where the file cannot be created.
  TimelineFile(const std::filesystem::path& path, Log log);

  /// Times are seconds on this clock.
  [[nodiscard]] double now() const;

  [[nodiscard]] std::uint32_t add_device(std::string_view name);
  void add_stream(Track track);
  void add_command(Track track, std::string_view name, std::string_view detail, double start,
                   double end);
  void add_moment(Track track, std::string_view name, std::string_view detail);
  void add_memory(std::uint32_t device, const MemoryCounters& counters);
  void flush();

 private:
  void add(const std::string& event);

  const std::chrono::steady_clock::time_point origin_ = std::chrono::steady_clock::now();

  std::mutex mutex_;
  RunRecord file_;
  std::uint32_t devices_ = 0;
};

}  // namespace cubedock::detail
