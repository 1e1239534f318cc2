#pragma once

#include "execution/device_context.hpp"
#include "execution/streams/stream_state.hpp"
#include "matmul/planner.hpp"

namespace cubedock::detail {

/// The state behind a `Device`. Every `DeviceContext` that a public handle refers to is one.
struct DeviceState : DeviceContext {
  using DeviceContext::DeviceContext;

  MatmulPlanner matmul{*this};
};

inline DeviceState& device_of(const StreamState& stream) {
  return static_cast<DeviceState&>(stream.device());
}

}  // namespace cubedock::detail
