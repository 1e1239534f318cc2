#include "api/backend_registry.hpp"
#include "support/access.hpp"
#include "support/fail.hpp"
#include "support/text.hpp"

#include <cubedock/runtime.hpp>

#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

namespace cubedock {

using namespace detail;

namespace {

void add_devices(const Config& config, const std::vector<Candidate>& more,
                 std::vector<Candidate>& all) {
  all.insert(all.end(), more.begin(), more.end());
  sort_by_preference(config, all);
}

std::vector<DeviceDescription> describe(const Config& config, const std::vector<Candidate>& found) {
  std::vector<DeviceDescription> devices;
  devices.reserve(found.size());
  for (const Candidate& candidate : found) {
    devices.push_back({candidate.id(), candidate.backend, candidate.info,
                       candidate.entry < config.backends.size()});
  }
  return devices;
}

/// A wrong option, or a file that cannot be written, is not put right by trying another device.
bool is_fault_of_config(const Error& refusal) {
  return refusal.code() == ErrorCode::InvalidArgument || refusal.code() == ErrorCode::InvalidConfig;
}

/// The config's list, or else each plugin, the one with the highest priority first.
std::vector<BackendConfig> entries_to_try(const BackendRegistry& registry) {
  std::vector<std::string> present;
  for (const Plugin& plugin : registry.discovery().plugins) present.emplace_back(plugin.table.name);
  std::vector<BackendConfig> entries = registry.config().backends;
  for (const BackendConfig& entry : entries) {
    // The search passes over it, and it may be a slip of the pen.
    if (entries.size() > 1 && std::ranges::count(present, entry.name) == 0 &&
        registry.discovery().failed_file_of(entry.name) == nullptr) {
      registry.log()(LogLevel::Warning, "{}", unknown_word("backend", entry.name, present));
    }
  }
  if (entries.empty()) {
    for (const std::string& name : present) entries.push_back({.name = name});
  }
  return entries;
}

}  // namespace

Runtime::Runtime() : Runtime(Config::load_default()) {}

Runtime::Runtime(Config config) : state_(std::make_shared<BackendRegistry>(std::move(config))) {}

const Config& Runtime::config() const { return held(state_)->config(); }

Device Runtime::device() const {
  check_not_forked();
  const std::vector<BackendConfig> entries = entries_to_try(*held(state_));
  if (entries.empty()) {
    fail(ErrorCode::Unavailable, "no backend plugin was found\n{}", state_->describe_search());
  }
  // The search stops at a device that no later backend could outrank, and so starts few drivers.
  const auto is_good_enough = [&](const Candidate& best) {
    return config().backends.empty() ? best.info.kind == DeviceKind::Discrete
                                     : !best.is_last_resort;
  };
  std::vector<Candidate> found;
  std::vector<std::string> reasons;
  for (auto next = entries.begin(); next != entries.end() || !found.empty();) {
    try {
      if (next != entries.end() && (found.empty() || !is_good_enough(found.front()))) {
        const BackendConfig& entry = *next++;
        add_devices(config(), state_->select(entry.name, entry.device), found);
        continue;
      }
      const Candidate best = found.front();
      found.erase(found.begin());
      return Access::make<Device>(state_->open(best));
    } catch (const Error& refusal) {
      if (is_fault_of_config(refusal)) throw;
      if (entries.size() == 1 && found.empty() && reasons.empty()) throw;
      if (std::ranges::count(reasons, refusal.what()) == 0) reasons.emplace_back(refusal.what());
    }
  }
  fail(ErrorCode::Unavailable, "no backend can start:\n{}", fmt::join(reasons, "\n"));
}

Device Runtime::device(std::string_view id) const {
  const std::size_t colon = id.find(':');
  const std::string_view device = colon == std::string_view::npos ? "" : id.substr(colon + 1);
  if (colon != std::string_view::npos && device.empty()) {
    reject("'{}' is not a device: write BACKEND, BACKEND:INDEX or BACKEND:NAME, such as cpu:0", id);
  }
  const std::vector<Candidate> found =
      held(state_)->select(std::string{id.substr(0, colon)}, device);
  // A driver lists devices that its plugin has no code for, such as a processor's own graphics.
  std::vector<std::string> reasons;
  for (const Candidate& candidate : found) {
    try {
      return Access::make<Device>(state_->open(candidate));
    } catch (const Error& refusal) {
      if (is_fault_of_config(refusal) || found.size() == 1) throw;
      reasons.emplace_back(refusal.what());
    }
  }
  fail(ErrorCode::Unavailable, "no device of {:.80} can be opened:\n{}", id,
       fmt::join(reasons, "\n"));
}

std::vector<DeviceDescription> Runtime::devices() const {
  std::vector<Candidate> found;
  for (const PluginReport& plugin : plugins()) {
    if (plugin.status == PluginStatus::Loaded) {
      add_devices(config(), state_->select(plugin.name), found);
    }
  }
  return describe(config(), found);
}

std::vector<DeviceDescription> Runtime::devices(std::string_view backend) const {
  return describe(config(), held(state_)->select(std::string{backend}));
}

std::vector<PluginReport> Runtime::plugins() const {
  check_not_forked();
  const Discovery& discovery = held(state_)->discovery();
  std::vector<PluginReport> reports;
  for (const auto& [path, table] : discovery.plugins) {
    PluginReport report{table.name, path, table.version, PluginStatus::Loaded};
    try {
      static_cast<void>(state_->start(report.name));
    } catch (const Error& refusal) {
      report.status = PluginStatus::Unavailable;
      report.reason = refusal.what();
    }
    reports.push_back(std::move(report));
  }
  reports.insert(reports.end(), discovery.rejected.begin(), discovery.rejected.end());
  return reports;
}

std::string_view version() { return CUBEDOCK_VERSION; }

}  // namespace cubedock
