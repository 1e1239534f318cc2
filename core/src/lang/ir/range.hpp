// What is known of an integer before the kernel runs. It lets 64-bit indices be computed in 32
// bits, and removes the checks that cannot fail.
#pragma once

#include "lang/ir/program.hpp"

#include <cstdint>
#include <limits>
#include <span>

namespace cubedock::lang::ir {

/// Of the signed value. A Bool is 0 or 1, and a float has the whole range.
struct Range {
  std::int64_t low = std::numeric_limits<std::int64_t>::min();
  std::int64_t high = std::numeric_limits<std::int64_t>::max();
  int zeros = 0;  ///< So many of its low bits are zero.

  [[nodiscard]] static Range of(Type type);
  [[nodiscard]] static Range exactly(std::int64_t value);

  [[nodiscard]] bool is_point() const { return low == high; }
  [[nodiscard]] bool is_within(std::int64_t least, std::int64_t most) const {
    return low >= least && high <= most;
  }
  [[nodiscard]] bool fits_32_bits() const { return is_within(INT32_MIN, INT32_MAX); }
};

/// What both say. Where they disagree, the code never runs, and the first stands.
[[nodiscard]] Range intersect(const Range& a, const Range& b);

/// `from` is the type of the first operand. Constant operands give a point, if it is defined.
[[nodiscard]] Range range_of(const Instruction& instruction, Type from,
                             std::span<const Range> operands);

}  // namespace cubedock::lang::ir
