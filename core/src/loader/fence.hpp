// The one place where the core waits for a device.
#pragma once

#include "loader/call.hpp"

namespace cubedock::detail {

/// The plugin's slot of that name. Under an `InterruptScope`, it may throw what the check does.
[[nodiscard]] cubedock_status wait_for_fence(const cubedock_plugin& plugin, cubedock_fence* fence,
                                             CallError& error);

}  // namespace cubedock::detail
