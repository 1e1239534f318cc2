// Runs a generated program on the host, in the plainest way.
#pragma once

#include "differential/program.hpp"

#include <optional>

namespace cubedock::test::differential {

/// The buffers after the launch, or nothing if the program takes too many steps, or meets a
/// subnormal that the device may flush.
[[nodiscard]] std::optional<std::vector<Storage>> evaluate(const Program& program,
                                                           const Traits& traits);

}  // namespace cubedock::test::differential
