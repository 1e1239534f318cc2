// Calls that may wait, from Python's point of view.
#pragma once

#include <cubedock/device.hpp>
#include <cubedock/interrupt.hpp>

#include <Python.h>

#include <optional>

namespace cubedock::python {

/// While it lives, other threads run Python, and a long call runs the signal handlers and throws
/// what they raise.
class ReleasedGil {
 public:
  ReleasedGil();
  ReleasedGil(const ReleasedGil&) = delete;
  ReleasedGil& operator=(const ReleasedGil&) = delete;
  ~ReleasedGil();

 private:
  PyThreadState* thread_;
  std::optional<InterruptScope> signals_;
};

/// Closing a device waits for its work, deaf to signals. This object, as it is destroyed, does that
/// wait first. If that is interrupted, the device stays open until the process ends.
class DeviceCloser {
 public:
  explicit DeviceCloser(Device device);
  DeviceCloser(const DeviceCloser&) = delete;
  DeviceCloser& operator=(const DeviceCloser&) = delete;
  ~DeviceCloser();

  /// For the interpreter's exit. If Ctrl-C caused that, no device is waited for from now on, unless
  /// it has a trace to finish.
  static void note_exit();

 private:
  Device device_;
  bool is_traced_;
};

}  // namespace cubedock::python
