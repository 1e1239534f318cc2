#pragma once

#include <cubedock/cubedock.hpp>

namespace cubedock::tool {

/// Refuses a config that names a backend which does not exist, or whose rules for this device name
/// a kernel, a parameter or a value that it does not have.
void check_config_names(const Runtime& runtime, const Device& device);

}  // namespace cubedock::tool
