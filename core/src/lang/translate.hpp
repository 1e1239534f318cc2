// From a kernel's function to a device's code.
#pragma once

#include "lang/signature.hpp"
#include "lang/targets.hpp"

namespace cubedock::lang {

struct Translation {
  ir::Program program;
  /// In the buffer of overflow, 8 bytes apart.
  std::vector<ir::Parameter> overflow;
  Generated code;
  unsigned hints = 0;  ///< Those that it asked for.
};

/// Calls the function, and so throws whatever that does.
[[nodiscard]] Translation translate(const Definition& definition, const Signature& signature,
                                    const DeviceInfo& device, const KernelTarget& target);

}  // namespace cubedock::lang
