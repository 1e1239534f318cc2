#include "api/backend_registry.hpp"
#include "support/access.hpp"
#include "support/fail.hpp"
#include "support/text.hpp"

#include <cubedock/runtime.hpp>

#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <optional>
#include <tuple>
#include <utility>

namespace cubedock {

using namespace detail;

namespace {

struct Candidate {
  std::string backend;
  std::size_t index;
  DeviceInfo info;
};

/// Lower is better. The config's list outranks a device's kind, except that software comes last.
/// Ties go to the plugin with the higher priority, which is met first.
auto rank_of(const Config& config, const Candidate& candidate) {
  const auto listed = std::ranges::find(config.backends, candidate.backend, &BackendConfig::name);
  const bool is_left_out = listed == config.backends.end();
  return std::tuple{is_left_out, candidate.info.kind == DeviceKind::Software,
                    listed - config.backends.begin(), candidate.info.kind};
}

void add_devices(BackendRegistry& registry, const std::string& name, std::vector<Candidate>& all) {
  const std::vector<DeviceInfo>& devices = registry.start(name)->devices();
  for (std::size_t index = 0; index < devices.size(); ++index) {
    all.push_back({name, index, devices[index]});
  }
  std::ranges::stable_sort(
      all, {}, [&](const Candidate& candidate) { return rank_of(registry.config(), candidate); });
}

std::vector<DeviceDescription> describe(const std::vector<Candidate>& found) {
  std::vector<DeviceDescription> devices;
  devices.reserve(found.size());
  for (const auto& [backend, index, info] : found) {
    devices.push_back({fmt::format("{}:{}", backend, index), backend, info});
  }
  return devices;
}

std::vector<std::string> backends_to_try(const BackendRegistry& registry) {
  std::vector<std::string> present;
  for (const Plugin& plugin : registry.discovery().plugins) present.emplace_back(plugin.table.name);
  const std::vector<BackendConfig>& listed = registry.config().backends;
  if (listed.empty()) return present;

  std::vector<std::string> names;
  for (const BackendConfig& backend : listed) {
    // The search passes over it, and it may be a slip of the pen.
    if (listed.size() > 1 && std::ranges::count(present, backend.name) == 0 &&
        registry.discovery().failed_file_of(backend.name) == nullptr) {
      registry.log()(LogLevel::Warning, "{}", unknown_word("backend", backend.name, present));
    }
    names.push_back(backend.name);
  }
  return names;
}

}  // namespace

Runtime::Runtime() : Runtime(Config::load_default()) {}

Runtime::Runtime(Config config) : state_(std::make_shared<BackendRegistry>(std::move(config))) {}

const Config& Runtime::config() const { return held(state_)->config(); }

Device Runtime::device() const {
  check_not_forked();
  const std::vector<std::string> names = backends_to_try(*held(state_));
  if (names.empty()) {
    fail(ErrorCode::Unavailable, "no backend plugin was found\n{}", state_->describe_search());
  }
  // The search stops at a device that no later backend could outrank, and so starts few drivers.
  const DeviceKind good_enough = config().backends.empty() ? DeviceKind::Discrete : DeviceKind::Cpu;
  std::vector<Candidate> found;
  std::vector<std::string> reasons;
  for (auto name = names.begin(); name != names.end() || !found.empty();) {
    try {
      if (name != names.end() && (found.empty() || found.front().info.kind > good_enough)) {
        add_devices(*state_, *name++, found);
        continue;
      }
      const Candidate best = found.front();
      found.erase(found.begin());
      return Access::make<Device>(state_->open(best.backend, best.index));
    } catch (const Error& refusal) {
      // A wrong option is a fault in the config, which no other backend puts right.
      if (refusal.code() == ErrorCode::InvalidArgument || (names.size() == 1 && found.empty()))
        throw;
      reasons.emplace_back(refusal.what());
    }
  }
  fail(ErrorCode::Unavailable, "no backend can start:\n{}", fmt::join(reasons, "\n"));
}

Device Runtime::device(std::string_view id) const {
  const std::size_t colon = id.find(':');
  const std::string name{id.substr(0, colon)};
  std::size_t index = 0;
  if (colon == std::string_view::npos) {
    std::vector<Candidate> found;
    add_devices(*held(state_), name, found);
    index = found.front().index;
  } else if (const auto parsed = std::from_chars(&id[colon] + 1, id.data() + id.size(), index);
             parsed.ec != std::errc{} || parsed.ptr != id.data() + id.size()) {
    reject("'{}' is not a device: write BACKEND or BACKEND:INDEX, such as cpu:0", id);
  }
  return Access::make<Device>(held(state_)->open(name, index));
}

std::vector<DeviceDescription> Runtime::devices() const {
  std::vector<Candidate> found;
  for (const PluginReport& plugin : plugins()) {
    if (plugin.status == PluginStatus::Loaded) add_devices(*state_, plugin.name, found);
  }
  return describe(found);
}

std::vector<DeviceDescription> Runtime::devices(std::string_view backend) const {
  std::vector<Candidate> found;
  add_devices(*held(state_), std::string{backend}, found);
  return describe(found);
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
