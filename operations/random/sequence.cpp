#include "operations/random/sequence.hpp"

#include "lang/maths/angles.hpp"
#include "operations/random/philox.hpp"

#include <bit>
#include <cmath>
#include <numbers>

namespace cubedock::operations::random {
namespace {

using lang::cast;
using lang::Value;

/// Each multiple of 2^-digits below 1 is a number of the type, so nothing is rounded.
int digits_of(DType dtype) {
  switch (dtype) {
    case DType::F64: return 53;
    case DType::F32: return 24;
    case DType::F16: return 11;
    case DType::BF16: return 8;
    default: return 4;
  }
}

/// The top `count` of an element's bits, as a signed integer that holds them.
Value<> top_bits(const std::array<Value<>, 4>& words, std::uint32_t element, std::uint32_t size,
                 int count) {
  const std::uint32_t last = (element + 1) * size - 1;
  const Value<>& word = words.at(last / 32);
  if (size == 64) {
    return cast<std::int64_t>(word) << (count - 32) |
           cast<std::int64_t>(words.at(last / 32 - 1) >> (64 - count));
  }
  return cast<int>(word >> (last % 32 + 1 - count) & ((1U << count) - 1));
}

std::uint64_t top_bits(const std::array<std::uint32_t, 4>& words, std::uint32_t element,
                       std::uint32_t size, int count) {
  const std::uint32_t first = element * size, low = first / 64 * 2;
  const std::uint64_t both = std::uint64_t{words.at(low + 1)} << 32U | words.at(low);
  return both << (64 - size - first % 64) >> (64 - count);
}

}  // namespace

std::uint32_t Sequence::element_bits() const {
  if (dtype_ == DType::F64) return 64;
  return dtype_ == DType::F32 || distribution_ == Distribution::Normal ? 32 : 16;
}

std::uint32_t Sequence::layout_word() const { return element_bits() == 32 ? 0 : element_bits(); }

std::vector<Value<>> Sequence::block_at(const std::array<Value<>, 2>& key,
                                        const lang::Index& position) const {
  using Word = Value<std::uint32_t>;
  const int shift = std::countr_zero(block_size());
  const auto words = philox<Value<>>(
      {cast<std::uint32_t>(position >> shift), cast<std::uint32_t>(position >> 32) >> shift,
       Word{static_cast<std::uint32_t>(distribution_)}, Word{layout_word()}},
      key);

  const std::uint32_t size = element_bits();
  const DType real = dtype_ == DType::F64 ? DType::F64 : DType::F32;
  std::vector<Value<>> values;
  if (distribution_ == Distribution::Uniform) {
    const int digits = digits_of(dtype_);
    for (std::uint32_t i = 0; i < block_size(); ++i) {
      values.push_back(cast(top_bits(words, i, size, digits), real) * std::ldexp(1, -digits));
    }
    return values;
  }

  // Box and Muller's pairs. The half keeps the logarithm finite.
  const int count = static_cast<int>(size) - 1;
  const std::int64_t quarter = std::int64_t{1} << (count - 2);
  for (std::uint32_t i = 0; i < block_size(); i += 2) {
    const Value<> chance =
        (cast(top_bits(words, i, size, count), real) + 0.5) * std::ldexp(1, -count);
    const Value<> radius = lang::sqrt(-2 * lang::log(chance));
    const Value<> turn = top_bits(words, i + 1, size, count) + quarter / 2;
    const Value<> rest =
        cast((turn & (quarter - 1)) - quarter / 2, real) * std::ldexp(2 * std::numbers::pi, -count);
    const lang::maths::Angle angle{{rest, cast(0, real)}, turn >> (count - 2)};
    values.push_back(radius * sine_of(angle, 1));
    values.push_back(radius * sine_of(angle));
  }
  return values;
}

detail::Expected Sequence::expect(std::uint64_t seed, std::uint64_t position) const {
  const auto half = [](std::uint64_t x, unsigned which) {
    return static_cast<std::uint32_t>(x >> 32U * which);
  };
  const std::uint64_t block = position / block_size();
  const auto element = static_cast<std::uint32_t>(position % block_size());
  const auto words = philox<std::uint32_t>(
      {half(block, 0), half(block, 1), static_cast<std::uint32_t>(distribution_), layout_word()},
      {half(seed, 0), half(seed, 1)});
  const auto number = [&](std::uint32_t at, int count) {
    return static_cast<double>(top_bits(words, at, element_bits(), count));
  };
  if (distribution_ == Distribution::Uniform) {
    return {std::ldexp(number(element, digits_of(dtype_)), -digits_of(dtype_))};
  }

  const int count = static_cast<int>(element_bits()) - 1;
  const double drawn = number(element & ~1U, count);
  // Near 1, its rounding decides the radius.
  const double chance = dtype_ == DType::F64 ? drawn + 0.5 : static_cast<float>(drawn) + 0.5F;
  const double radius = std::sqrt(-2 * std::log(std::ldexp(chance, -count)));
  const double angle = std::ldexp(number(element | 1U, count), -count) * 2 * std::numbers::pi;
  return {radius * (element % 2 == 0 ? std::cos(angle) : std::sin(angle)),
          std::ldexp(radius, 5 - (dtype_ == DType::F64 ? 53 : 24))};
}

}  // namespace cubedock::operations::random
