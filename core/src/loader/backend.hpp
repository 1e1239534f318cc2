#pragma once

#include "loader/call.hpp"
#include "loader/plugin_file.hpp"

#include <cubedock/vocabulary.hpp>

#include <vector>

namespace cubedock::detail {

/// With every limit and alignment in its range.
[[nodiscard]] DeviceInfo device_info_of(const cubedock_device_info& info);

/// A plugin whose driver has started and that has at least one device.
class Backend {
 public:
  Backend(Plugin plugin, const Parameters& options, const Log& log);

  [[nodiscard]] const Plugin& plugin() const { return plugin_; }
  [[nodiscard]] cubedock_backend* handle() const { return handle_.get(); }
  [[nodiscard]] const std::vector<DeviceInfo>& devices() const { return devices_; }

 private:
  Plugin plugin_;
  HostServices host_;
  Owned<cubedock_backend> handle_;
  std::vector<DeviceInfo> devices_;
};

}  // namespace cubedock::detail
