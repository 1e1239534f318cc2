#pragma once

#include <cubedock/cubedock.hpp>

namespace cubedock::tool {

/// Prints a warning for each entry of `backends` that gives no device here, and returns their
/// count. With a device's id, it looks only at the entries of that device's backend.
std::size_t warn_of_unmatched_backends(const Runtime& runtime, std::string_view device_id);

/// Refuses a config that names a backend which does not exist, or whose rules for this device name
/// a kernel, a parameter or a value that it does not have. Also one whose `backends` names this
/// device's backend, and yet gives no device at all.
void check_config_names(const Runtime& runtime, const Device& device);

}  // namespace cubedock::tool
