// What a backend whose kernel target is "ptx" and the host agree on.
#pragma once

#include <string_view>

namespace cubedock::sdk {

/// From level 90 on, the code starts with this line. Its kernel then touches no global memory, and
/// does not end, before the kernel ahead of it has finished. So it may be launched as a
/// programmatic dependent launch.
inline constexpr std::string_view ptx_early_start_mark = "// cubedock: may start early\n";

}  // namespace cubedock::sdk
