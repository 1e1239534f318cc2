// Tensor maps, which tell the copy engine how a matrix lies and what box to move. They are encoded
// once, without an address, and each run patches its own into a copy.
#pragma once

#include "cuda_hip/device.hpp"
#include "matmul/hopper/tiling.hpp"

#include <vector>

namespace cubedock::gpu::hopper {

[[nodiscard]] CUtensorMap operand_map(const Context& context, const Operand& operand,
                                      const StagePart& part, Precision precision);

/// One for a whole piece, and one for a tile's last piece if that is narrower. There are none
/// where units store the output.
[[nodiscard]] std::vector<CUtensorMap> output_maps(const Context& context, const Product& product,
                                                   const Tiling& tiling, const Geometry& geometry);

}  // namespace cubedock::gpu::hopper
