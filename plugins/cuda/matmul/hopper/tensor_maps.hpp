// Tensor maps, which tell the copy engine how a matrix lies and what box to move. They are encoded
// once, without an address, and each run patches its own into a copy.
#pragma once

#include "cuda_hip/device.hpp"
#include "matmul/hopper/tiling.hpp"

#include <span>
#include <vector>

namespace cubedock::gpu::hopper {

/// The first axis is contiguous, and `strides` has the bytes of each of the others.
[[nodiscard]] CUtensorMap encode_map(const Context& context, CUtensorMapDataType type,
                                     std::span<const std::uint64_t> extents,
                                     std::span<const std::uint64_t> strides,
                                     std::span<const std::uint32_t> box, bool is_swizzled);

[[nodiscard]] CUtensorMap operand_map(const Context& context, const Operand& operand,
                                      const StagePart& part, Precision precision);

/// One for a whole piece, and one for a tile's last piece if that is narrower. There are none
/// where units store the output.
[[nodiscard]] std::vector<CUtensorMap> output_maps(const Context& context, const Product& product,
                                                   const Tiling& tiling, const Geometry& geometry);

}  // namespace cubedock::gpu::hopper
