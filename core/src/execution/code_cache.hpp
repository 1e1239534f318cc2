#pragma once

#include "loader/driver.hpp"
#include "support/log.hpp"

#include <cubedock/kernel.hpp>

#include <functional>

namespace cubedock::detail {

/// What `compile` makes of `source` on this device, driver and plugin build, kept in the XDG cache
/// folder. A file that cannot be read or written costs a warning and nothing else.
[[nodiscard]] Code compile_once(const Driver& driver, const Log& log, const Code& source,
                                const std::function<Code()>& compile);

}  // namespace cubedock::detail
