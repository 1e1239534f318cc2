#pragma once

#include "execution/device_context.hpp"

#include <cubedock/interop.hpp>

#include <functional>
#include <memory>

namespace cubedock::detail {

/// See `wrap_buffer`.
[[nodiscard]] Buffer wrap_memory(const std::shared_ptr<DeviceContext>& device,
                                 const NativeBuffer& memory, std::function<void()> release);

/// See `guest_tensor`.
[[nodiscard]] Buffer guest_memory(const std::shared_ptr<DeviceContext>& device,
                                  const NativeBuffer& memory);

[[nodiscard]] Owned<cubedock_stream> wrap_native_stream(const Driver& driver, void* native);

}  // namespace cubedock::detail
