#pragma once

#include <bit>
#include <cstdint>

namespace cubedock::lang {

/// Divides by a constant of 2 or more, with no sign: where `high` is the upper half of
/// x * factor, the quotient is ((x - high) / 2 + high) >> shift.
struct Reciprocal {
  Reciprocal(std::uint64_t divisor, std::uint32_t width) : shift(std::bit_width(divisor - 1) - 1) {
    __extension__ using Wide = unsigned __int128;
    factor = static_cast<std::uint64_t>((((Wide{2} << shift) - divisor) << width) / divisor + 1);
  }

  std::int64_t shift;
  std::uint64_t factor = 0;
};

}  // namespace cubedock::lang
