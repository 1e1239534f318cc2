// From a block's values to its bits. It is written once for kernels and for their reference: a
// `Real` is an f32 and a `Word` a u32, of the language or of the host.
#pragma once

#include "quantized/blocks.hpp"

#include <bit>
#include <cmath>

namespace cubedock::operations::quantize {

struct InKernel {
  using Real = lang::Value<>;
  using Word = lang::Value<>;

  static Real choose(const lang::Value<>& condition, const lang::Operand& a,
                     const lang::Operand& b) {
    return select(condition, a, b);
  }
  static Word word(const lang::Operand& x) { return lang::cast(x, DType::U32); }
  static Word bits(const Real& x) { return bit_cast(x, DType::U32); }
  static Real from_bits(const Word& x) { return bit_cast(x, DType::F32); }
  static Word half_bits(const Real& x) { return detail::quantized::half_bits(x); }
};

struct OnHost {
  using Real = float;
  using Word = std::uint32_t;

  template <class T>
  static T choose(bool condition, T a, T b) {
    return condition ? a : b;
  }
  static Word word(double x) { return element_cast<Word>(x); }
  static Word bits(Real x) { return std::bit_cast<Word>(x); }
  static Real from_bits(Word x) { return std::bit_cast<Real>(x); }
  static Word half_bits(Real x) { return std::bit_cast<std::uint16_t>(element_cast<Float16>(x)); }
};

[[nodiscard]] constexpr bool can_encode(BlockFormat format) {
  return format < BlockFormat::Q4_K || format > BlockFormat::Q6_K;
}

/// A block that has a value that is not finite decodes to such values too.
template <class Where>
class Encoded {
  using Real = typename Where::Real;
  using Word = typename Where::Word;

 public:
  Encoded(BlockFormat format, const std::vector<Real>& values) : values_(values) {
    switch (format) {
      case BlockFormat::Q4_0: around_zero(16); break;
      case BlockFormat::Q4_1: above_minimum(16); break;
      case BlockFormat::Q5_0: around_zero(32); break;
      case BlockFormat::Q5_1: above_minimum(32); break;
      case BlockFormat::Q8_0: as_bytes(); break;
      case BlockFormat::MXFP4: as_e2m1(); break;
      default: with_zero_point();
    }
  }

  std::vector<Word> fields, body;

 private:
  static Real size(const Real& x) { return Where::from_bits(Where::bits(x) & 0x7FFFFFFFU); }
  static Real inverse(const Real& x) { return Where::choose(x == 0.0F, 0.0F, 1.0F / x); }
  static Real at_most(const Real& x, float limit) { return Where::choose(x > limit, limit, x); }

  /// The first value that no other comes `before`, or NaN.
  template <class Before>
  [[nodiscard]] Real first_by(const Before& before) const {
    Real best = values_.front();
    for (const Real& x : values_) best = Where::choose(before(x, best) || x != x, x, best);
    return best;
  }
  [[nodiscard]] Real least() const {
    return first_by([](auto& a, auto& b) { return a < b; });
  }
  [[nodiscard]] Real most() const {
    return first_by([](auto& a, auto& b) { return a > b; });
  }
  [[nodiscard]] Real farthest() const {
    return first_by([](auto& a, auto& b) { return size(a) > size(b); });
  }

  /// Joins `count` codes from `first` on, of so many bits each.
  static Word joined(const std::vector<Word>& codes, std::size_t first, unsigned count,
                     unsigned bits, unsigned low, unsigned mask) {
    Word word = Where::word(0);
    for (unsigned i = 0; i < count; ++i)
      word = word | (((codes[first + i] >> low) & mask) << (bits * i));
    return word;
  }

  template <class Code>
  void add_codes(int levels, const Code& code) {
    std::vector<Word> codes;
    for (const Real& x : values_) codes.push_back(code(x));
    const auto four = [&](std::size_t at, unsigned mask) {
      return joined(codes, at, 4, 8, 0, mask);
    };
    for (std::size_t at = 0; at < codes.size(); at += 4) {
      if (levels == 256) body.push_back(four(at, 255));
      if (levels < 256 && at % 32 < 16) body.push_back(four(at, 15) | (four(at + 16, 15) << 4U));
      if (levels == 32 && at % 16 == 0) fields.push_back(joined(codes, at, 16, 1, 4, 1));
    }
  }

  // In these, the limit comes between the product and the sum, which are then never fused.

  void around_zero(int levels) {
    const float half = static_cast<float>(levels) / 2;
    const Real scale = farthest() / -half, factor = inverse(scale);
    fields.push_back(Where::half_bits(scale));
    add_codes(levels, [&](const Real& x) {
      return Where::word(at_most(x * factor, half - 1) + (half + 0.5F));
    });
  }

  void above_minimum(int levels) {
    const auto top = static_cast<float>(levels - 1);
    const Real low = least(), scale = (most() - low) / top, factor = inverse(scale);
    fields = {Where::half_bits(scale), Where::half_bits(low)};
    add_codes(levels,
              [&](const Real& x) { return Where::word(at_most((x - low) * factor, top) + 0.5F); });
  }

  void with_zero_point() {
    const Real low = at_most(least(), 0), high = -at_most(-most(), 0);
    const Real scale = (high - low) / 15.0F, factor = inverse(scale);
    const Word zero = Where::word(at_most(-low * factor, 15) + 0.5F);
    fields = {Where::half_bits(scale), zero};
    add_codes(16, [&](const Real& x) {
      const Word raised = Where::word(at_most(x * factor, 15) + 16.5F) + zero;
      return Where::choose(raised < 16U, 16U, Where::choose(raised > 31U, 31U, raised)) - 16U;
    });
  }

  /// A tie goes away from zero.
  void as_bytes() {
    const Real scale = size(farthest()) / 127.0F, factor = inverse(scale);
    fields.push_back(Where::half_bits(scale));
    add_codes(256, [&](const Real& x) {
      const Word whole = (Where::word(at_most(size(x) * factor, 127) * 2.0F) + 1U) >> 1U;
      return Where::choose(x < 0.0F, 0U - whole, whole);
    });
  }

  /// A tie goes towards zero.
  void as_e2m1() {
    const Word largest = Where::bits(size(farthest())) >> 23U;
    const Word exponent = Where::choose(largest < 2U, 0U, largest - 2U);
    const Real factor = Where::from_bits((254U - exponent) << 23U);
    fields.push_back(exponent);
    add_codes(16, [&](const Real& x) {
      Word code = Where::word(7);
      for (const float middle : {0.25F, 0.75F, 1.25F, 1.75F, 2.5F, 3.5F, 5.0F}) {
        code = code - Where::word(size(x) * factor <= middle);
      }
      return Where::choose(x < 0.0F && code != 0U, code | 8U, code);
    });
  }

  const std::vector<Real>& values_;
};

}  // namespace cubedock::operations::quantize
