#pragma once

#include "loader/driver.hpp"
#include "support/log.hpp"

#include <cubedock/kernel.hpp>

#include <functional>

namespace cubedock::detail {

using Compile = std::function<Code(const Code& source)>;

/// What `compile` makes of `source` on this device, driver, plugin build and compiler, kept in the
/// cache's folder. A file that cannot be read or written costs a warning and nothing else.
///
/// Where the compiler is missing, what any compiler made will do.
[[nodiscard]] Code compile_once(const Driver& driver, const Log& log, const CacheConfig& cache,
                                const Code& source, const Compile& compile);

}  // namespace cubedock::detail
