// In a kernel: sums that run along a row, from one turn to the next and from unit to unit.
#pragma once

#include <cubedock/lang/value.hpp>

namespace cubedock::operations::scan {

/// What changes no sum, of the type and width of `like`. For floats that is −0.
[[nodiscard]] lang::Value<> nothing_like(const lang::Value<>& like);

/// Kahan's sum. Its error does not grow with the count of its terms.
class Carry {
 public:
  explicit Carry(const lang::Value<>& start);

  /// The sum so far, with one more term that is not kept.
  [[nodiscard]] lang::Value<> plus(const lang::Value<>& term) const;
  void add(const lang::Value<>& term);
  [[nodiscard]] lang::Value<> total() const;

 private:
  lang::Variable<> sum_;
  lang::Variable<> excess_;  ///< By so much `sum_` is too large.
};

/// Of the values of some units.
struct Sums {
  lang::Value<> before;  ///< Those before this unit's
  lang::Value<> total;
};

/// Over each `lanes` neighbours in a plane. All of the plane's units call it together.
[[nodiscard]] Sums over_lanes(const lang::Value<>& x, std::uint32_t lanes);

/// Over the units that differ only along the cube's axis z. Each `lanes` neighbours have the same
/// `x`. All of the cube's units call it together.
[[nodiscard]] Sums over_segments(const lang::Value<>& x, std::uint32_t lanes);

}  // namespace cubedock::operations::scan
