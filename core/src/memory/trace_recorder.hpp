#pragma once

#include "memory/block.hpp"
#include "support/log.hpp"
#include "support/run_record.hpp"

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <unordered_map>

namespace cubedock::detail {

/// Writes each allocation as a row `id,lower,upper,size`, where time counts allocations and
/// releases. The file is created by the first allocation.
class TraceRecorder {
 public:
  TraceRecorder(std::filesystem::path path, Log log);
  TraceRecorder(const TraceRecorder&) = delete;
  TraceRecorder& operator=(const TraceRecorder&) = delete;
  ~TraceRecorder() { finish(); }

  /// Throws where the file cannot be created.
  void prepare();
  void allocated(const Block& block);
  void released(const Block& block);
  /// Makes the file whole, with rows for what is live that later writes replace.
  void flush();
  /// Writes the rows of what is still live, as if it were released now.
  void finish();

 private:
  struct Row {
    std::uint64_t id;
    std::uint64_t lower;
  };

  [[nodiscard]] std::string live_rows() const;

  std::filesystem::path path_;
  Log log_;
  std::unordered_map<const Block*, Row> live_;
  std::uint64_t next_id_ = 0;
  std::uint64_t time_ = 0;
  std::uint64_t flushed_at_ = 0;
  std::optional<RunRecord> file_;  ///< Last, since it asks for the live rows as it closes.
};

}  // namespace cubedock::detail
