// A trace reads the same from Windows, its events are in order, and its peak is right.
#include "replay/trace.hpp"

#include "fuzz/target.hpp"

#include <algorithm>

namespace cubedock::fuzz {
namespace {

using tool::Trace, tool::TraceAllocation;

Trace read(std::string_view text) { return tool::read_trace(MemoryFile{text}.path()); }

bool same_row(const TraceAllocation& a, const TraceAllocation& b) {
  return a.id == b.id && a.lower == b.lower && a.upper == b.upper && a.size == b.size &&
         a.line == b.line;
}

std::uint64_t peak_of(const Trace& trace) {
  std::uint64_t peak = 0;
  for (const TraceAllocation& start : trace.allocations) {
    std::uint64_t live = 0;
    for (const TraceAllocation& row : trace.allocations) {
      if (row.lower <= start.lower && start.lower < row.upper) live += row.size;
    }
    peak = std::max(peak, live);
  }
  return peak;
}

}  // namespace

void check(std::string_view input) {
  const auto trace = unless_refused(ErrorCode::InvalidArgument, [&] { return read(input); });
  if (!trace) return;
  std::vector<int> seen(trace->allocations.size());
  for (const auto& event : trace->events) {
    expect(seen.at(event.allocation)++ == (event.release ? 1 : 0), "a release follows its start");
  }
  expect(trace->events.size() == 2 * seen.size(), "every buffer is allocated and released");
  expect(trace->peak_live_bytes == peak_of(*trace), "the peak is the most that is ever live");
  expect(std::ranges::equal(read(as_on_windows(input)).allocations, trace->allocations, same_row),
         "it reads the same from Windows");
}

}  // namespace cubedock::fuzz
