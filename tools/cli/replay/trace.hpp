// Allocation traces: CSV with the columns id, lower, upper and size. A buffer lives from the time
// `lower` up to, not including, `upper`.
#pragma once

#include "peers/peer.hpp"

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

namespace cubedock::tool {

struct TraceAllocation {
  std::string id{};
  std::uint64_t lower = 0, upper = 0, size = 0;
  std::size_t line = 0;
};

struct Trace {
  std::vector<TraceAllocation> allocations{};  ///< In the file's order; at least one.
  /// In time order, with releases first among equals. The order of the rows has no effect on it.
  std::vector<TraceEvent> events{};
  std::uint64_t peak_live_bytes = 0;
};

[[nodiscard]] Trace read_trace(const std::filesystem::path& file);

}  // namespace cubedock::tool
