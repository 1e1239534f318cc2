#include "lang/maths/angles.hpp"

#include <cubedock/lang/control.hpp>

#include <cmath>
#include <numbers>
#include <vector>

namespace cubedock::lang::maths {
namespace {

/// Subtracts pi/2 piece by piece.
Angle reduce_small_angle(const Real& x) {
  const Format format{x};
  const Nearest n = nearest(x, 2 / std::numbers::pi, 0);
  const auto pieces = format[quarter_turn];
  Pair rest{x, format.real(0)};
  for (std::size_t i = 0; i < pieces.size(); ++i) {
    const Real next = fma(n.whole, -pieces[i], rest.high);
    const bool may_round = i >= format.pick(2U, 1U);
    if (may_round) rest.low += fma(n.whole, -pieces[i], rest.high - next);
    rest.high = next;
  }
  return {rest, n.bits};
}

/// Payne and Hanek's way: x * 2/pi in fixed point, from only those digits of 2/pi that bear on its
/// fraction and its two low whole bits. A limb is half of an integer, so that products fit.
class LargeAngle {
 public:
  explicit LargeAngle(const Real& x) : format_(x), x_(x) {}

  [[nodiscard]] Angle reduce() const {
    const Value<> bits = format_.bits(x_);
    const std::int64_t one = std::int64_t{1} << format_.fraction_bits;
    const Value<> exponent =
        (bits >> format_.fraction_bits) - (format_.bias + format_.fraction_bits);
    Limbs turns = multiply((bits & (one - 1)) | one, window(exponent + (width_ - 2)));

    // From half a quarter on, it is the next quarter less the complement.
    const Value<> top = turns.back(), sign = -((top >> (width_ - 3)) & 1);
    for (Value<>& limb : turns) limb = (limb ^ sign) & mask_;
    turns.back() &= mask_ >> 2;
    Pair sum{format_.real(0), format_.real(0)};
    for (int i = 0; i < limb_count; ++i) {
      const double unit = std::ldexp(1, 2 - width_ * (i + 1));
      const Pair next = exact_sum(sum.high, format_.real(turns[limb_count - 1 - i]) * unit);
      sum = {next.high, sum.low + next.low};
    }
    const Pair rest = product(sum, format_[half_pi_pair]), tidy = exact_sum(rest.high, rest.low);
    const Real factor = select(isinf(x_), not_a_number, format_.real(sign | 1));
    return {{tidy.high * factor, tidy.low * factor}, (top >> (width_ - 2)) - sign};
  }

 private:
  /// The least significant comes first.
  using Limbs = std::vector<Value<>>;
  static constexpr int limb_count = 6;

  /// The digits of 2/pi from a bit of the table on. Selections stand in for an array.
  [[nodiscard]] Limbs window(const Value<>& start) const {
    std::vector<Value<>> digits;
    for (const double digit : format_[two_over_pi]) {
      digits.push_back(cast(static_cast<std::int64_t>(digit), format_.whole));
    }
    for (std::size_t step = (digits.size() - limb_count) / 2; step != 0; step /= 2) {
      const Value<> skips = (start & (step * width_)) != 0;
      for (std::size_t i = 0; i + step < digits.size(); ++i) {
        digits[i] = select(skips, digits[i + step], digits[i]);
      }
      digits.erase(digits.end() - static_cast<std::ptrdiff_t>(step), digits.end());
    }
    Limbs limbs;
    for (std::size_t i = limb_count; i-- > 0;) {
      const Value<> both = (digits[i] << width_) | digits[i + 1];
      limbs.push_back((both >> (width_ - (start & (width_ - 1)))) & mask_);
    }
    return limbs;
  }

  /// The low limbs of the product.
  [[nodiscard]] Limbs multiply(const Value<>& whole, const Limbs& limbs) const {
    const Value<> zero = cast(0, format_.whole);
    Limbs total(limb_count, zero);
    for (int i = 0; i < 2; ++i) {
      const Value<> factor = (whole >> (i * width_)) & mask_;
      Value<> carry = zero;
      for (int j = i; j < limb_count; ++j) {
        const Value<> sum = factor * limbs[j - i] + total[j] + carry;
        total[j] = sum & mask_;
        carry = (sum >> width_) & mask_;
      }
    }
    return total;
  }

  Format format_;
  Real x_;
  int width_ = format_.pick(16, 32);
  std::int64_t mask_ = (std::int64_t{1} << width_) - 1;
};

}  // namespace

Angle reduce_angle(const Real& x) {
  const Angle small = reduce_small_angle(x);
  Variable<> high{small.rest.high}, low{small.rest.low}, quarters{small.quarters};
  when(x >= Format{x}.pick(0x1.8p16, 0x1.8p24), [&] {
    const Angle large = LargeAngle{x}.reduce();
    high = large.rest.high;
    low = large.rest.low;
    quarters = large.quarters;
  });
  return {{high, low}, quarters};
}

}  // namespace cubedock::lang::maths
