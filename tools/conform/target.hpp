#pragma once

#include "conform.hpp"
#include "subject.hpp"

namespace cubedock::conform {

/// Loads the plugin that the request means, with the core's own loader. Throws a `Refusal` where
/// there is none, and a `Failure` for a file that the loader does not accept.
[[nodiscard]] Target find_target(const Request& request);

}  // namespace cubedock::conform
