#include "commands/commands.hpp"
#include "io/csv.hpp"
#include "io/files_in_use.hpp"
#include "io/json.hpp"
#include "io/output_file.hpp"
#include "io/text.hpp"
#include "peer_loader.hpp"
#include "replay/passes.hpp"
#include "replay/replay_plot.hpp"

namespace cubedock::tool {
namespace {

struct Figures {
  std::string name{};
  std::uint64_t peak_reserved_bytes = 0;
  double ns_per_pair = 0;
};

/// Reads a size or a percentage as a config file would.
auto parse_limit(const std::string& text) {
  try {
    if (!trimmed(text).empty()) {
      return Config::parse(fmt::format("memory: {{limit: {:?}}}", text)).memory.limit;
    }
  } catch (const Error&) {
    // Its message points into a file that the user never wrote.
  }
  refuse("--limit takes a size such as 6GiB or a share such as 80%, not {}", excerpt(text));
}

void apply_flags(MemoryConfig& memory, const ReplayFlags& flags) {
  if (flags.pools) memory.pools = *flags.pools;
  if (flags.limit) memory.limit = parse_limit(*flags.limit);
}

Config config_for(const CommonFlags& common, const ReplayFlags& flags) {
  // Recording would slow the passes, and could overwrite the very trace that is replayed.
  Config config = without_traces(common.load_config());
  apply_flags(config.memory, flags);
  for (BackendConfig& backend : config.backends) {
    if (backend.memory) apply_flags(*backend.memory, flags);
  }
  return config;
}

std::string pools_of(const Device& device) {
  const MemoryConfig memory = device.config().memory.value_or(MemoryConfig{});
  const auto* const preset = std::get_if<MemoryPoolsPreset>(&memory.pools);
  return std::string{preset != nullptr ? to_string(*preset) : "custom"};
}

double nanoseconds_per_pair(const Trace& trace, double seconds) {
  return seconds * 1e9 / static_cast<double>(trace.allocations.size());
}

Figures run_peer(AllocatorPeer& peer, const Trace& trace) {
  const auto pass = [&] { return peer.time_pass(trace.events); };
  pass();
  Figures figures{.name = peer.description(), .peak_reserved_bytes = peer.peak_reserved_bytes()};
  figures.ns_per_pair = nanoseconds_per_pair(trace, median_pass(pass(), pass));
  return figures;
}

void write_placements(const std::string& file, const Trace& trace, const FirstPass& pass) {
  std::string text = "id,page,offset\n";
  for (std::size_t index = 0; index < pass.placements.size(); ++index) {
    const auto [page, offset] = pass.placements[index];
    text += format_csv_row(
        std::array{trace.allocations[index].id, std::to_string(page), std::to_string(offset)});
  }
  write_file(file, {text});
}

void print_figures(const Figures& figures, const Trace& trace) {
  fmt::print("{:<18} {:>13} {:>9.3f} {:>14.1f}\n", figures.name,
             format_size(figures.peak_reserved_bytes),
             figures.peak_reserved_bytes / std::max<double>(trace.peak_live_bytes, 1),
             figures.ns_per_pair);
}

}  // namespace

int run_replay(const CommonFlags& common, const ReplayFlags& flags) {
  const Trace trace = read_trace(flags.trace);
  const Runtime runtime{config_for(common, flags)};
  check_files(runtime, {.inputs = {flags.trace}, .outputs = {flags.placements, flags.plot}});
  const Device device = common.open_device(runtime);
  const Stream stream = device.create_stream();
  const auto peer = flags.peer.empty()
                        ? nullptr
                        : load_allocator_peer(flags.peer, describe_for_peer(runtime, device));

  const FirstPass first = run_first_pass(stream, trace);
  const auto pass = [&] { return time_pass(stream, trace); };
  const double second_pass = pass();
  const std::uint64_t second_calls =
      device.memory_usage().total.driver_calls - first.counters.driver_calls;
  const Figures own{pools_of(device), first.counters.peak_bytes_reserved,
                    nanoseconds_per_pair(trace, median_pass(second_pass, pass))};
  device.trim();
  const Figures theirs = peer ? run_peer(*peer, trace) : Figures{};

  const std::string name = std::filesystem::path(flags.trace).filename().string();
  if (!flags.placements.empty()) write_placements(flags.placements, trace, first);
  if (!flags.plot.empty()) {
    plot_replay(flags.plot, fmt::format("{} under {} on {}", name, own.name, device.id()), trace,
                first);
  }

  if (common.json) {
    const auto of_peer = [&](const Json& value) { return peer ? value : Json(); };
    print_json({{"device", device.id()},
                {"pools", own.name},
                {"allocations", trace.allocations.size()},
                {"peak_live_bytes", trace.peak_live_bytes},
                {"peak_reserved_bytes", own.peak_reserved_bytes},
                {"ns_per_pair", own.ns_per_pair},
                {"first_pass_driver_calls", first.counters.driver_calls},
                {"second_pass_driver_calls", second_calls},
                {"peer", of_peer(theirs.name)},
                {"peer_peak_reserved_bytes", of_peer(theirs.peak_reserved_bytes)},
                {"peer_ns_per_pair", of_peer(theirs.ns_per_pair)}});
    return exit_done;
  }
  fmt::print("{} on {}, {}: {} allocations, at most {} live\n\n", name, device.id(),
             device.info().name, trace.allocations.size(), format_size(trace.peak_live_bytes));
  fmt::print("{:<18} {:>13} {:>9} {:>14}\n", "", "peak reserved", "over live", "ns for a pair");
  print_figures(own, trace);
  if (peer) print_figures(theirs, trace);
  fmt::print("\nDriver calls: {} on the first pass, {} on the second.\n",
             first.counters.driver_calls, second_calls);
  return exit_done;
}

}  // namespace cubedock::tool
