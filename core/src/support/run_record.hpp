#pragma once

#include "support/log.hpp"
#include "support/open_file.hpp"

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>

namespace cubedock::detail {

/// A file that a setting asks for, and that grows as the program runs. It replaces only a record
/// of its kind from before this process started. Where a later one is there, it takes a new name
/// beside it. A write that fails costs one warning. For one thread at a time.
class RunRecord {
 public:
  struct Format {
    std::string_view setting;
    std::string_view opening;  ///< What every such file starts with.
    std::string_view ending{};
  };

  /// Gives what stands in a file for text that is yet to be added, which must be no shorter.
  using Draft = std::function<std::string()>;

  /// Throws `ErrorCode::InvalidConfig` where the file cannot be created, or holds something else.
  RunRecord(const std::filesystem::path& path, const Format& format, Log log, Draft draft = {});
  RunRecord(const RunRecord&) = delete;
  RunRecord& operator=(const RunRecord&) = delete;
  ~RunRecord();

  void add(std::string_view text);
  /// Writes what was added. A file then has the draft and its ending. A stream gets no draft, and
  /// its ending when it is closed.
  void flush();

 private:
  const Format format_;
  const Log log_;
  const Draft draft_;
  const bool is_stream_;
  OpenFile file_;
  std::string unwritten_;
  std::size_t tail_size_ = 0;  ///< Of the draft and the ending that are in the file.
  bool has_failed_ = false;
};

}  // namespace cubedock::detail
