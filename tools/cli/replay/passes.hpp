// Runs a trace through the public API.
#pragma once

#include "replay/trace.hpp"

#include <cubedock/cubedock.hpp>

#include <functional>
#include <vector>

namespace cubedock::tool {

/// What the pools did on a first, cold pass.
struct FirstPass {
  std::vector<Placement> placements{};  ///< For each allocation.
  /// For each event. It is read only every few events, and carried forward in between.
  std::vector<std::uint64_t> reserved_bytes{};
  MemoryCounters counters{};  ///< At the end.
};

[[nodiscard]] FirstPass run_first_pass(const Stream& stream, const Trace& trace);

/// The seconds of one pass that does nothing but allocate and drop.
[[nodiscard]] double time_pass(const Stream& stream, const Trace& trace);

/// The median of `seconds` and of further passes, as many as fit in a moment.
[[nodiscard]] double median_pass(double seconds, const std::function<double()>& pass);

}  // namespace cubedock::tool
