#pragma once

#include "support/log.hpp"
#include "support/open_file.hpp"

#include <filesystem>
#include <string>
#include <string_view>

namespace cubedock::detail {

/// A file that a setting asks for, and that grows as the program runs. It replaces only an earlier
/// record of its kind. Where another runtime or process is writing that, it takes a new name beside
/// it. A write that fails costs one warning. For one thread at a time.
class RunRecord {
 public:
  struct Format {
    std::string_view setting;
    std::string_view opening;  ///< What every such file starts with.
    std::string_view ending{};
  };

  /// Throws `ErrorCode::InvalidConfig` where the file cannot be created, or holds something else.
  RunRecord(const std::filesystem::path& path, const Format& format, Log log);
  RunRecord(const RunRecord&) = delete;
  RunRecord& operator=(const RunRecord&) = delete;
  ~RunRecord();

  void add(std::string_view text);
  /// Writes what was added. A file then has its ending; a stream gets that when it is closed.
  void flush();

 private:
  const Format format_;
  const Log log_;
  const bool is_stream_;
  OpenFile file_;
  std::string unwritten_;
  bool has_failed_ = false;
};

}  // namespace cubedock::detail
