#include "replay/passes.hpp"

#include "bench/measure.hpp"
#include "io/progress.hpp"
#include "io/text.hpp"
#include "peers/support.hpp"

namespace cubedock::tool {
namespace {

constexpr std::size_t usage_readings = 2000;
constexpr std::size_t max_passes = 25;
constexpr double timing_seconds = 0.3;

}  // namespace

FirstPass run_first_pass(const Stream& stream, const Trace& trace) {
  const Device device = stream.device();
  std::vector<Buffer> buffers(trace.allocations.size());
  FirstPass pass{.placements = std::vector<Placement>(buffers.size())};
  Progress progress(trace.events.size());
  const std::size_t period = trace.events.size() / usage_readings + 1;
  std::uint64_t reserved = 0;
  for (std::size_t index = 0; index < trace.events.size(); ++index) {
    const auto [size, allocation, release] = trace.events[index];
    try {
      buffers[allocation] = release ? Buffer{} : stream.allocate(size);
    } catch (const Error& error) {
      const TraceAllocation& row = trace.allocations[allocation];
      throw Error(error.code(),
                  fmt::format("line {}, id {}: {}", row.line, excerpt(row.id), error.what()));
    }
    if (!release) pass.placements[allocation] = buffers[allocation].placement();
    if (index % period == 0) reserved = device.memory_usage().total.bytes_reserved;
    if (index % (period * 50) == 0) progress.show(index, "first pass");
    pass.reserved_bytes.push_back(reserved);
  }
  pass.counters = device.memory_usage().total;
  return pass;
}

double time_pass(const Stream& stream, const Trace& trace) {
  std::vector<Buffer> buffers(trace.allocations.size());
  return seconds_to_run([&] {
    for (const auto& [size, allocation, release] : trace.events) {
      buffers[allocation] = release ? Buffer{} : stream.allocate(size);
    }
  });
}

double median_pass(double seconds, const std::function<double()>& pass) {
  std::vector<double> samples{seconds};
  for (double spent = seconds; spent < timing_seconds && samples.size() < max_passes;) {
    spent += samples.emplace_back(pass());
  }
  return median(samples);
}

}  // namespace cubedock::tool
