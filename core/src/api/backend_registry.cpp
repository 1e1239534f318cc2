#include "api/backend_registry.hpp"

#include "support/fail.hpp"
#include "support/text.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

namespace cubedock::detail {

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
      const BackendConfig own = config_of(name);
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

std::shared_ptr<DeviceState> BackendRegistry::open(const std::string& name, std::size_t index) {
  std::shared_ptr<const Backend> backend = start(name);
  const std::string id = fmt::format("{}:{}", name, index);
  if (const std::size_t count = backend->devices().size(); index >= count) {
    fail(ErrorCode::Unavailable, "there is no device {}; the last is {}:{}", id, name, count - 1);
  }

  const std::scoped_lock lock{mutex_};
  std::shared_ptr<DeviceState>& device = opened_[id];
  if (device) return device;
  BackendConfig own = config_of(name);
  if (auto& trace = own.memory->trace; !trace.empty() && !memory_traces_.insert(trace).second) {
    trace.replace_extension(fmt::format("{}-{}{}", name, index, trace.extension().string()));
  }
  std::shared_ptr<TraceFile>& trace = traces_[own.log->timeline.lexically_normal()];
  if (!trace && !own.log->timeline.empty())
    trace = std::make_shared<TraceFile>(own.log->timeline, log_);
  device = std::make_shared<DeviceState>(
      std::move(backend), index,
      DeviceSettings{*own.memory, *own.drop_queue, *own.matmul, Log{*own.log}, trace});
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

/// With every section set.
BackendConfig BackendRegistry::config_of(const std::string& name) const {
  const auto listed = std::ranges::find(config_.backends, name, &BackendConfig::name);
  BackendConfig own = listed != config_.backends.end() ? *listed : BackendConfig{name};
  if (!own.memory) own.memory = config_.memory;
  if (!own.drop_queue) own.drop_queue = config_.drop_queue;
  if (!own.matmul) own.matmul = config_.matmul;
  if (!own.log) own.log = config_.log;
  if (!own.log->sink) own.log->sink = config_.log.sink;
  return own;
}

}  // namespace cubedock::detail
