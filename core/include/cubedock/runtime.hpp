#pragma once

#include <cubedock/config.hpp>
#include <cubedock/device.hpp>
#include <cubedock/export.hpp>

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace cubedock {

namespace detail {
class BackendRegistry;
}

enum class PluginStatus : std::uint32_t {
  Loaded,
  Unavailable,  ///< A good plugin whose backend cannot start here.
  Shadowed,     ///< An earlier plugin has the same name.
  Failed,       ///< Not a plugin that this library can load, or a folder that it cannot read.
};

struct PluginReport {
  std::string name{};  ///< The backend's; where that is unknown, the file's.
  std::filesystem::path path{};
  std::string version{};
  PluginStatus status = PluginStatus::Failed;
  std::string reason{};  ///< Empty when loaded.
};

struct DeviceDescription {
  std::string id{};
  std::string backend{};
  DeviceInfo info{};
  bool is_listed = false;  ///< Whether an entry of the config's `backends` selects it.
};

/// Finds the plugins and opens their devices. A backend's driver starts only when its devices are
/// first asked for.
class CUBEDOCK_API Runtime {
 public:
  /// With `Config::load_default()`.
  Runtime();
  explicit Runtime(Config config);

  [[nodiscard]] const Config& config() const;

  /// The best device of the first entry in `backends` that has one; without that list, the best of
  /// all. A software device is the last resort, unless an entry names it.
  [[nodiscard]] Device device() const;
  /// "BACKEND", "BACKEND:INDEX", or "BACKEND:NAME" with a part of the device's name. Of the devices
  /// that match, gives the best that opens. Throws if there is none, or the backend cannot start.
  [[nodiscard]] Device device(std::string_view id) const;

  /// Every device of every plugin, in order of preference. Starts every backend.
  [[nodiscard]] std::vector<DeviceDescription> devices() const;
  /// One backend's, in order of preference. Starts no other, and throws if it cannot start.
  [[nodiscard]] std::vector<DeviceDescription> devices(std::string_view backend) const;
  /// Every candidate file, with the reason it is not in use. Starts every backend.
  [[nodiscard]] std::vector<PluginReport> plugins() const;

 private:
  std::shared_ptr<detail::BackendRegistry> state_;
};

/// The library's version, such as "1.2.3".
[[nodiscard]] CUBEDOCK_API std::string_view version();

constexpr std::string_view to_string(PluginStatus status) {
  return detail::name_of(status, "loaded", "unavailable", "shadowed", "failed");
}

}  // namespace cubedock
