#include "api/backend_registry.hpp"

#include "support/fail.hpp"
#include "support/text.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

namespace cubedock::detail {
namespace {

/// The count of entries where there is none.
std::size_t first_entry_of(const Config& config, const std::string& name) {
  const auto entry = std::ranges::find(config.backends, name, &BackendConfig::name);
  return static_cast<std::size_t>(entry - config.backends.begin());
}

/// A tensor's first row starts where its buffer does.
void check_pitch_alignment(const MemoryConfig& memory, const Candidate& device) {
  const std::uint64_t pitch = memory.pitch_alignment.value_or(0);
  if (memory.layout != MemoryLayout::Pitched || pitch <= device.info.alignment) return;
  fail(ErrorCode::InvalidConfig,
       "{}: memory.pitch_alignment must be at most {} bytes, the alignment of its buffers, not {}",
       device.id(), device.info.alignment, pitch);
}

}  // namespace

BackendRegistry::BackendRegistry(Config config) : config_(std::move(config)), log_(config_.log) {
  check_not_forked();
  config_.validate();
  discovery_ = discover_plugins(config_.plugins.search_paths, log_);
}

std::shared_ptr<const Backend> BackendRegistry::start(const std::string& name) {
  check_not_forked();
  const std::scoped_lock lock{mutex_};
  auto entry = started_.find(name);
  if (entry == started_.end()) {
    std::vector<std::string> names;
    for (const Plugin& plugin : discovery_.plugins) names.emplace_back(plugin.table.name);
    const auto found = std::ranges::find(names, name);
    if (found == names.end()) {
      if (const PluginReport* failed = discovery_.failed_file_of(name)) {
        fail(ErrorCode::Unavailable, "{}: cannot load {}: {}", name, failed->path.string(),
             failed->reason);
      }
      fail(ErrorCode::Unavailable, "{}\n{}", unknown_word("backend", name, names),
           describe_search());
    }
    try {
      const BackendConfig own = config_of(name, first_entry_of(config_, name));
      const Plugin& plugin = discovery_.plugins[static_cast<std::size_t>(found - names.begin())];
      entry = started_.emplace(name, std::make_shared<Backend>(plugin, own.options, Log{*own.log}))
                  .first;
    } catch (const Error& refusal) {
      log_(LogLevel::Info, "{}", refusal.what());
      entry = started_.emplace(name, refusal).first;
    }
  }
  if (const auto* refusal = std::get_if<Error>(&entry->second)) throw Error{*refusal};
  return std::get<0>(entry->second);
}

std::vector<Candidate> BackendRegistry::select(const std::string& name, std::string_view device) {
  const std::shared_ptr<const Backend> backend = start(name);
  try {
    return select_devices(config_, name, backend->devices(), device);
  } catch (const Error& refusal) {
    log_(LogLevel::Info, "{}", refusal.what());  // A list of preferences passes over it.
    throw;
  }
}

std::shared_ptr<DeviceState> BackendRegistry::open(const Candidate& candidate) {
  std::shared_ptr<const Backend> backend = start(candidate.backend);
  const std::scoped_lock lock{mutex_};
  std::shared_ptr<DeviceState>& device = opened_[candidate.id()];
  if (device) return device;
  BackendConfig own = config_of(candidate.backend, candidate.entry);
  check_pitch_alignment(*own.memory, candidate);
  if (auto& trace = own.memory->trace; memory_traces_.contains(trace)) {
    trace.replace_extension(
        fmt::format("{}-{}{}", candidate.backend, candidate.index, trace.extension().string()));
  }
  std::shared_ptr<TimelineFile>& timeline = timelines_[own.log->timeline.lexically_normal()];
  if (!timeline && !own.log->timeline.empty())
    timeline = std::make_shared<TimelineFile>(own.log->timeline, log_);
  try {
    device = std::make_shared<DeviceState>(
        std::move(backend), candidate.index,
        DeviceSettings{*own.memory, *own.drop_queue, Log{*own.log}, timeline, config_.cache}, own);
  } catch (const Error& refusal) {
    log_(LogLevel::Info, "{}", refusal.what());
    throw;
  }
  if (!own.memory->trace.empty()) memory_traces_.insert(own.memory->trace);
  DeviceContext::watch_over(device);
  return device;
}

std::string BackendRegistry::describe_search() const {
  std::string text = "Plugins were looked for in:";
  for (const auto& path : discovery_.searched) text += "\n  " + path.string();
  if (!discovery_.rejected.empty()) text += "\nNot used:";
  for (const PluginReport& report : discovery_.rejected) {
    text += fmt::format("\n  {}: {}", report.path.string(), report.reason);
  }
  return text;
}

/// An entry of `backends`, or past their end the common settings, with every section set.
BackendConfig BackendRegistry::config_of(const std::string& name, std::size_t entry) const {
  const std::vector<BackendConfig>& listed = config_.backends;
  BackendConfig own = entry < listed.size() ? listed[entry] : BackendConfig{name};
  if (const std::size_t first = first_entry_of(config_, name); first < listed.size()) {
    own.options = listed[first].options;
  }
  if (!own.memory) own.memory = config_.memory;
  if (!own.drop_queue) own.drop_queue = config_.drop_queue;
  if (!own.matmul) own.matmul = config_.matmul;
  own.operations.insert(config_.operations.begin(), config_.operations.end());
  if (!own.log) own.log = config_.log;
  if (!own.log->sink) own.log->sink = config_.log.sink;
  return own;
}

}  // namespace cubedock::detail
