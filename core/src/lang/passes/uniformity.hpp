// Which units agree on each value, and on each turn of control.
#pragma once

#include "lang/ir/program.hpp"

#include <optional>
#include <vector>

namespace cubedock::lang::ir {

/// How a value differs between the units that compute it together.
struct Pattern {
  enum class Kind : std::uint8_t {
    Cube,    ///< The same for the cube.
    Plane,   ///< The same for the plane.
    Linear,  ///< An integer, base + stride * lane, which may wrap. The base is the plane's.
    Any,
  };

  Kind kind = Kind::Cube;
  std::int64_t stride = 0;
  int zeros = 0;  ///< So many low bits of the integer, or of its base, are zero.

  [[nodiscard]] bool is_uniform() const { return kind <= Kind::Plane; }
  /// The low bits in which a plane's values differ, where no carry leaves those bits.
  [[nodiscard]] std::optional<int> varying_bits(std::uint32_t plane_size) const;

  friend bool operator==(const Pattern&, const Pattern&) = default;
};

struct Uniformity {
  /// Of each instruction's value. For an If, of its condition. For a Write, it is uniform if the
  /// units of a plane that may read the variable later make it together.
  std::vector<Pattern> values;
  std::vector<Pattern> variables;
  /// For each variable: its first access is a Write, and all others are within that one's block.
  std::vector<bool> is_scoped;
};

[[nodiscard]] Uniformity find_uniformity(const Program& program, std::uint32_t plane_size);

/// Refuses a barrier that the units of a cube may not reach together, and a plane or tile operation
/// that those of a plane may not.
void check_convergence(const Program& program, std::uint32_t plane_size);

}  // namespace cubedock::lang::ir
