#pragma once

#include "matmul/design.hpp"

#include <cstdint>
#include <optional>

namespace cubedock::vulkan {

/// A copy of an operand in scratch memory, with aligned lines.
struct Repack {
  Lines source;
  std::uint64_t batch, line_stride, scratch_offset;
};

/// A matmul as the dispatches that compute it: the repacking of unaligned operands, the product,
/// and under split-K the reduction of its partial sums, which lie at the start of the scratch.
struct Passes {
  /// Refuses a problem whose sizes pass what the shaders count in 32 bits.
  Passes(const DeviceInfo& device, const Problem& problem, const Tiling& tiling);

  Problem whole;
  std::optional<Repack> repack_a, repack_b;
  Problem product;
  std::uint64_t k_per_split, splits;
  std::uint64_t cubes;  ///< Of the product.
  std::uint64_t partial_sums_size = 0, scratch_size = 0;

 private:
  void store_partial_sums();
  std::optional<Repack> repack(const Lines& lines, sdk::Matrix& operand, bool is_right);
};

}  // namespace cubedock::vulkan
