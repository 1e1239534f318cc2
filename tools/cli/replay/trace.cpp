#include "replay/trace.hpp"

#include "io/csv.hpp"
#include "io/text.hpp"

#include <algorithm>
#include <tuple>
#include <unordered_map>

namespace cubedock::tool {
namespace {

constexpr std::uint64_t max_trace_size = std::uint64_t{64} << 20;

std::vector<TraceAllocation> read_allocations(const std::filesystem::path& file) {
  CsvReader csv(file, max_trace_size, {"id", "lower", "upper", "size"});
  const std::size_t id = *csv.column("id"), lower = *csv.column("lower"),
                    upper = *csv.column("upper"), size = *csv.column("size");
  std::vector<TraceAllocation> allocations;
  std::uint64_t total = 0;
  while (csv.next()) {
    const TraceAllocation& row = allocations.emplace_back(
        TraceAllocation{csv.cells()[id], csv.whole_number(lower), csv.whole_number(upper),
                        csv.whole_number(size), csv.line()});
    if (row.id.empty()) csv.refuse_row("the id is empty");
    if (row.size == total && (same_word(row.id, "total") || same_word(row.id, "sum"))) {
      csv.refuse_row("it is the sum of the rows above, not an allocation; remove it");
    }
    total += row.size;
    if (row.upper <= row.lower) {
      csv.refuse_row(
          fmt::format("upper is {}, which is not after lower, {}", row.upper, row.lower));
    }
  }
  if (allocations.empty()) refuse("{}: it lists no allocation", file.string());

  std::unordered_map<std::string_view, std::size_t> lines(allocations.size());
  for (const TraceAllocation& row : allocations) {
    if (const auto [first, added] = lines.emplace(row.id, row.line); !added) {
      refuse("{}: line {}: the id {} is on line {} too", file.string(), row.line, excerpt(row.id),
             first->second);
    }
  }
  return allocations;
}

}  // namespace

Trace read_trace(const std::filesystem::path& file) {
  Trace trace{.allocations = read_allocations(file)};
  for (std::uint32_t index = 0; index < trace.allocations.size(); ++index) {
    trace.events.push_back({trace.allocations[index].size, index, false});
    trace.events.push_back({trace.allocations[index].size, index, true});
  }
  std::ranges::stable_sort(trace.events, {}, [&](const TraceEvent& event) {
    const TraceAllocation& row = trace.allocations[event.allocation];
    return std::tuple{event.release ? row.upper : row.lower, !event.release, row.id.size(),
                      std::string_view{row.id}};
  });

  std::uint64_t live = 0;
  for (const TraceEvent& event : trace.events) {
    if (!event.release && event.size > unlimited - live) {
      refuse("{}: line {}: the live bytes pass 64 bits", file.string(),
             trace.allocations[event.allocation].line);
    }
    live = event.release ? live - event.size : live + event.size;
    trace.peak_live_bytes = std::max(trace.peak_live_bytes, live);
  }
  return trace;
}

}  // namespace cubedock::tool
