#pragma once

#include "execution/device_context.hpp"
#include "execution/streams/stream_state.hpp"
#include "operation/planner.hpp"

#include <memory>
#include <utility>

namespace cubedock::detail {

/// The state behind a `Device`. Every `DeviceContext` that a public handle refers to is one.
struct DeviceState : DeviceContext {
  DeviceState(std::shared_ptr<const Backend> backend, std::size_t index,
              DeviceSettings device_settings, BackendConfig own_config)
      : DeviceContext(std::move(backend), index, std::move(device_settings)),
        config(std::move(own_config)) {}

  const BackendConfig config;
  Planner planner{*this, config};
};

inline DeviceState& device_of(const StreamState& stream) {
  return static_cast<DeviceState&>(stream.device());
}

}  // namespace cubedock::detail
