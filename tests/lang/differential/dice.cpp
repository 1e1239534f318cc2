#include "differential/dice.hpp"

#include "differential/arithmetic.hpp"

#include <cmath>

namespace cubedock::test::differential {

DType Dice::any_type() { return percent(10) ? DType::Bool : number_type(); }

DType Dice::number_type() { return percent(40) ? float_type() : integer_type(); }

DType Dice::integer_type() {
  using enum DType;
  return one_of({I8, U8, I32, I32, U32, U32, I64, I64, I64});
}

DType Dice::float_type() {
  using enum DType;
  const DType dtype = one_of({F32, F32, F32, F64, F64, F16, BF16, E4M3});
  return dtype == F64 && !traits_.has_f64 ? F32 : dtype;
}

Word Dice::word(DType dtype) {
  const Word found = any_word(dtype);
  return traits_.may_flush(dtype, found) ? word(dtype) : found;
}

Word Dice::any_word(DType dtype) {
  if (dtype == DType::Bool) return between(0, 1);
  const std::uint64_t kind = below(10);
  const int power = one_of({0, 3, 5, 6, 7, 8, 16, 24, 30, 31, 31, 32, 32, 53, 60, 63, 63});
  const bool is_negative = percent(30);
  if (is_integer(dtype)) {
    if (kind < 5) return wrap(dtype, between(-2, 9));
    const std::uint64_t bits = engine_();
    const std::uint64_t size = kind < 8 ? (1ULL << power) + between(-1, 1) : bits >> below(64);
    return wrap(dtype, is_negative ? 0 - size : size);
  }
  if (kind < 2) return decode(dtype, engine_());
  if (kind < 3) return decode(dtype, encode(dtype, word_of(is_negative ? -0.0 : 0.0)) + below(300));
  double size = static_cast<double>(between(0, 40)) / 4;
  if (kind < 4) size = std::ldexp(1, power) + one_of({-1.0, -0.5, 0.0, 1.0});
  if (kind == 4) size = one_of<double>({0, HUGE_VAL, NAN, 448, 464, 65504, 65520, 0x1p-25, 3.4e38});
  if (kind == 5) size = static_cast<double>(engine_() >> 11) * 0x1p-46;
  // Next to a tie of a narrower type, where rounding twice goes wrong.
  if (kind == 6 || (kind == 7 && dtype == DType::F64)) {
    const int digits = one_of({4, 8, 11, 24});
    size = 1 + std::ldexp(one_of({1, 3}), -digits);
    size += one_of({-0x1p-40, -0x1p-40, 0.0, 0x1p-40, 0x1p-40});
  }
  return convert(DType::F64, dtype, word_of(is_negative ? -size : size));
}

}  // namespace cubedock::test::differential
