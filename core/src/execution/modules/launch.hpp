#pragma once

#include "execution/modules/module.hpp"
#include "execution/streams/stream_state.hpp"

#include <cubedock/kernel.hpp>

#include <memory>
#include <span>

namespace cubedock::detail {

/// Checks the launch against the device's limits, and issues it.
void launch(StreamState& stream, const std::shared_ptr<KernelState>& kernel,
            const LaunchOptions& options, std::span<const KernelArgument> arguments);

}  // namespace cubedock::detail
