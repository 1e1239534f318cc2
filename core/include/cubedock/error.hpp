#pragma once

#include <cubedock/export.hpp>

#include <cstdint>
#include <stdexcept>
#include <string>

namespace cubedock {

/// The values up to `Internal` are the plugin ABI's statuses.
enum class ErrorCode : std::int32_t {
  InvalidArgument = 1,
  Unsupported = 2,  ///< Well formed, but this device or kernel cannot do it.
  OutOfMemory = 3,
  Unavailable = 4,  ///< No such plugin, driver or device.
  DeviceLost = 5,
  Internal = 6,
  InvalidConfig = 100,
};

/// Every failure. After a refused call nothing has changed, and the next call works.
class CUBEDOCK_API Error : public std::runtime_error {
 public:
  Error(ErrorCode code, const std::string& message) : std::runtime_error(message), code_(code) {}

  [[nodiscard]] ErrorCode code() const noexcept { return code_; }

 private:
  ErrorCode code_;
};

}  // namespace cubedock
