// The kernels, each of which is in a file of its name.
#pragma once

#include "operations/attention/share.hpp"

namespace cubedock::operations::attention {

/// For few rows: a plane reads each key and value straight into its registers. The cube is one
/// plane, and a step has a key for each lane.
void attend_by_decode(const Share& share);

/// Each unit has a few whole rows, and multiplies in f32. The rows are a multiple of the units.
void attend_by_blocks(const Share& share);
[[nodiscard]] std::uint64_t shared_size_of_blocks(const Form& form, const Tiling& tiling);

/// Each plane has 16 rows on the matrix units. k and v are Q8_0, or of the factors' narrow type.
void attend_by_tiles(const Share& share);
[[nodiscard]] std::uint64_t shared_size_of_tiles(const Form& form, const Tiling& tiling);

/// Follows each of those. They multiply the value of a hidden key by 0, which gives NaN unless it
/// is finite. A cube that has written such a sum does its share again, slowly, without those keys.
void repair(const Share& share);

/// Makes the result from the parts. A cube has a stretch of one row, and a step has `keys` parts.
void merge_parts(const Arguments& call);

}  // namespace cubedock::operations::attention
