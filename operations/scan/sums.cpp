#include "operations/scan/sums.hpp"

#include <cubedock/lang.hpp>

namespace cubedock::operations::scan {

using lang::Index;
using lang::Value;

Value<> nothing_like(const Value<>& like) {
  const lang::Operand nothing = -lang::cast(0, like.dtype());
  return lang::vector(std::vector(like.width(), nothing));
}

Carry::Carry(const Value<>& start) : sum_(start), excess_(-nothing_like(start)) {}

Value<> Carry::plus(const Value<>& term) const {
  return sum_ + (is_float(term.dtype()) ? term - excess_ : term);
}

void Carry::add(const Value<>& term) {
  const Value<> next = plus(term);
  if (is_float(term.dtype())) {
    const Value<> excess = (next - sum_) - (term - excess_);
    // An infinite sum must stay so, and not turn into NaN.
    excess_ = select(isfinite(excess), excess, 0);
  }
  sum_ = next;
}

Value<> Carry::total() const { return plus(nothing_like(sum_)); }

Sums over_lanes(const Value<>& x, std::uint32_t lanes) {
  if (lanes == 1) return {nothing_like(x), x};
  const Index lane = lang::lane_pos();
  const auto from_before = [&](const Value<>& value, std::uint32_t step) {
    const Value<> moved = plane_shuffle(value, (lane - step) & (lang::plane_size() - 1));
    return select(lane % lanes >= step, moved, nothing_like(x));
  };
  Value<> running = x;
  for (std::uint32_t step = 1; step < lanes; step *= 2) running += from_before(running, step);
  return {from_before(running, 1), plane_shuffle(running, lane | (lanes - 1))};
}

Sums over_segments(const Value<>& x, std::uint32_t lanes) {
  const auto segments = std::get<std::int64_t>(lang::cube_size(2).constant().value());
  if (segments == 1) return {nothing_like(x), x};
  const Index layer = lang::cube_size(0) * lang::cube_size(1), own = lang::unit_pos(2);
  const Index column = lang::unit_pos() % layer / lanes * x.width();
  const lang::Tensor<> totals = lang::shared(x.dtype(), {segments, layer / lanes * x.width()});
  lang::barrier();  // The last turn's readers are done.
  lang::when(lang::unit_pos() % lanes == 0, [&] { totals.vector(x.width(), own, column) = x; });
  lang::barrier();

  if (segments <= lanes) {
    // Each lane takes one segment's.
    const Index lane = lang::lane_pos(), segment = lane % segments;
    const Sums sums =
        over_lanes(totals.vector(x.width(), segment, column), static_cast<std::uint32_t>(segments));
    return {plane_shuffle(sums.before, (lane - segment + own) & (lang::plane_size() - 1)),
            sums.total};
  }
  const std::function<Sums(std::int64_t, std::int64_t)> by_halves = [&](auto first, auto count) {
    if (count == 1) return Sums{nothing_like(x), totals.vector(x.width(), first, column)};
    const std::int64_t middle = first + count / 2;
    const Sums low = by_halves(first, count / 2), high = by_halves(middle, count / 2);
    return Sums{select(own < middle, low.before, low.total + high.before), low.total + high.total};
  };
  return by_halves(0, segments);
}

}  // namespace cubedock::operations::scan
