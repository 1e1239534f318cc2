#include "operations/attention/softmax.hpp"

#include "lang/maths/reals.hpp"
#include "lang/trace/operands.hpp"

#include <numbers>

namespace cubedock::operations::attention {

Value<> weight_of(const Value<>& x) {
  namespace maths = lang::maths;
  const Value<> octaves = x * std::numbers::log2e;
  if (maths::has_quick_exp2(x)) return lang::quick_exp2(octaves);
  // The lowest power of two has the bits of zero.
  const maths::Format format{x};
  const Value<> held = select(octaves < -format.bias, -format.bias, octaves);
  const maths::Nearest nearest = maths::nearest(held, 1, format.bias);
  return maths::exp2_near_zero(held - nearest.whole) * format.power_of_two(nearest.bits);
}

Value<> Softmax::raise(const Value<>& score) {
  const Value<> raised = higher(top, score), kept = weight_of(top - raised);
  top = raised;
  total *= kept;
  return kept;
}

Value<> zeros(int width) {
  return lang::vector(std::vector<lang::Operand>(width, lang::cast<float>(0)));
}

int lane_count() {
  return static_cast<int>(std::get<std::int64_t>(lang::plane_size().constant().value()));
}

Value<> of_other_lane(const Value<>& x, int bits) {
  return plane_shuffle(x, (lang::lane_pos() ^ bits) & (lane_count() - 1));
}

Value<> team_sum(const Value<>& x, int team, int apart) {
  return team <= apart ? x : team_sum(x + of_other_lane(x, team / 2), team / 2, apart);
}

Value<> team_top(const Value<>& x, int team) {
  return team == 1 ? x : team_top(maximum(x, of_other_lane(x, team / 2)), team / 2);
}

}  // namespace cubedock::operations::attention
