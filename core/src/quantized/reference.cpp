#include "quantized/reference.hpp"

#include <cmath>

namespace cubedock::detail::quantized {

Decoded value_at(const InputReader& input, std::size_t operand, std::size_t rank,
                 const Arrangement& arrangement, Extents index) {
  const std::uint64_t row = index[rank - 2], column = index[rank - 1];
  const auto values = static_cast<std::uint64_t>(arrangement.info().values);
  const auto row_in_group = static_cast<int>(row % arrangement.group_rows);
  index[rank - 2] = row / arrangement.group_rows;
  return value_in_block(arrangement.format, static_cast<int>(column % values), [&](int byte) {
    index[rank - 1] =
        column / values * arrangement.stride() + arrangement.position(row_in_group, byte);
    return static_cast<int>(input(operand, index));
  });
}

double trial_byte(BlockFormat format, double drawn) {
  if (format == BlockFormat::MXFP4) return std::floor(112 + drawn * 20);
  return static_cast<int>(drawn * 256) & 0xBF;
}

}  // namespace cubedock::detail::quantized
