#pragma once

#include "matmul/design.hpp"

namespace cubedock::vulkan {

/// Settles `tiling.stages` and gives the cube, or refuses. It needs no device, so a fit can call
/// it.
Cube design_streamed(const Problem& problem, Tiling& tiling);

}  // namespace cubedock::vulkan
