#pragma once

#include "api/device_choice.hpp"
#include "loader/backend.hpp"
#include "loader/discovery.hpp"
#include "operation/device_state.hpp"

#include <cubedock/config.hpp>

#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace cubedock::detail {

/// The plugins that a config leads to. It starts each backend, and opens each device, once.
class BackendRegistry {
 public:
  explicit BackendRegistry(Config config);

  [[nodiscard]] const Config& config() const { return config_; }
  [[nodiscard]] const Log& log() const { return log_; }
  [[nodiscard]] const Discovery& discovery() const { return discovery_; }

  /// Throws the same reason each time where there is no such plugin, or it cannot start.
  [[nodiscard]] std::shared_ptr<const Backend> start(const std::string& name);
  /// Starts the backend, and then works as `select_devices`.
  [[nodiscard]] std::vector<Candidate> select(const std::string& name,
                                              std::string_view device = {});
  [[nodiscard]] std::shared_ptr<DeviceState> open(const Candidate& candidate);

  /// For messages: the folders that were searched, and the files in them that did not load.
  [[nodiscard]] std::string describe_search() const;

 private:
  [[nodiscard]] BackendConfig config_of(const std::string& name, std::size_t entry) const;

  Config config_;
  Log log_;
  Discovery discovery_;

  std::mutex mutex_;
  std::map<std::string, std::variant<std::shared_ptr<const Backend>, Error>> started_;
  std::map<std::string, std::shared_ptr<DeviceState>> opened_;
  std::set<std::filesystem::path> memory_traces_;
  std::map<std::filesystem::path, std::shared_ptr<TimelineFile>> timelines_;
};

}  // namespace cubedock::detail
