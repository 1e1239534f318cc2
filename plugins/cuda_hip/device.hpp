// An open card, and the plugin's own kernels on it.
#pragma once

#include "cuda_hip/module.hpp"

#include <map>
#include <mutex>
#include <string>
#include <utility>

/// Declares `cubedock_image_<name>`, the device code that the build embeds under that name.
#define CUBEDOCK_DECLARE_IMAGE(name) extern "C" const unsigned char cubedock_image_##name[]

namespace cubedock::gpu {

using Image = const unsigned char*;

class Device {
 public:
  /// Throws `ErrorCode::Unavailable` for a card that the build has no code for.
  Device(const Driver& driver, const DeviceFigures& figures);

  [[nodiscard]] const Context& context() const { return context_; }
  [[nodiscard]] const DeviceFigures& figures() const { return figures_; }

  /// The `extern "C"` kernel of that name, allowed all of a cube's shared memory. Its image loads
  /// on first use and stays until the device closes. Any thread may call this.
  [[nodiscard]] FunctionHandle function(Image image, const std::string& name);

  /// Whether this device's streams can copy from `peer`. Any thread may call this.
  [[nodiscard]] bool connect(const Device& peer);

 private:
  Context context_;
  DeviceFigures figures_;
  std::mutex mutex_;
  std::map<Image, Module> modules_;
  std::map<std::pair<Image, std::string>, FunctionHandle> functions_;
  std::map<int, bool> connections_;  ///< By the peer's ordinal.
};

}  // namespace cubedock::gpu
