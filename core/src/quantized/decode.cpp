#include "quantized/decode.hpp"

#include "lang/trace/trace.hpp"

namespace cubedock::detail::quantized {
namespace {

using Word = lang::Value<>;
using lang::Index;

constexpr std::uint32_t each_byte = 0x01010101;

Word real(const lang::Operand& x) { return lang::cast(x, DType::F32); }
/// Of a u32 that is small. A signed integer is the quicker to convert.
Word small_real(const Word& x) { return real(bit_cast(x, DType::I32)); }

/// The 32 bytes from a piece on.
Words two_pieces(const Block& block, const Index& first) {
  Words words = block.piece(first);
  for (const Word& word : block.piece(first + 1)) words.push_back(word);
  return words;
}

/// So many bits of each byte, from bit `low` up.
Words bits_of_bytes(Words words, const Index& low, int count) {
  for (Word& word : words) word = word >> low & each_byte * ((1U << count) - 1);
  return words;
}

/// A piece's low nibbles, and then its high ones.
Words nibbles(const Words& piece) {
  Words codes = bits_of_bytes(piece, 0, 4);
  for (const Word& word : bits_of_bytes(piece, 4, 4)) codes.push_back(word);
  return codes;
}

/// Puts those bits of `high` above the nibbles of the codes.
Words above_nibbles(Words codes, const Words& high, const Index& low, int count) {
  const std::optional<lang::Number> known = low.constant();
  const std::int64_t rise = known ? 4 - std::get<std::int64_t>(*known) : 4;
  for (std::size_t i = 0; i < codes.size(); ++i) {
    const Word word = known ? high[i] : high[i] >> low;
    const Word moved = rise < 0 ? word >> -rise : word << rise;
    codes[i] = codes[i] | (moved & each_byte * ((1U << count) - 1) << 4);
  }
  return codes;
}

/// The fifth bits are in two fields, in the order of the values.
Words five_bit_codes(const Block& block, int first_field) {
  Words high;
  for (int i = 0; i < 8; ++i) {
    // The product has bit j of the four at 8 j + 4.
    const Word four = block.field(first_field + i / 4) >> 4 * (i % 4) & 15;
    high.push_back(four * 0x02040810);
  }
  return above_nibbles(nibbles(block.piece(0)), high, 4, 1);
}

/// A code is 15 plus twice the e2m1 number, whose sizes are then 0, 1, 2, 3, 4, 6, 8 and 12. It is
/// the sum of two nibbles, so that a word's eight are found together.
Strip decode_mxfp4(const Block& block) {
  constexpr std::uint32_t each_nibble = 0x11111111;
  Words sizes, bases;
  for (const Word& word : block.piece(0)) {
    const Word large = word & 4 * each_nibble, sign = word & 8 * each_nibble;
    const Word excess = word & (large - (large >> 2)), negative = (sign << 1) - (sign >> 3);
    sizes.push_back(((word ^ sign) + excess + (excess & excess << 1)) ^ negative);
    bases.push_back(~negative);
  }
  Words codes = nibbles(sizes);
  bases = nibbles(bases);
  for (std::size_t i = 0; i < codes.size(); ++i) codes[i] += bases[i];
  const Word exponent = block.field(0);
  const Word halved = select(exponent < 2, (exponent + 1) << 21, (exponent - 1) << 23);
  return {codes, {bit_cast(halved, DType::F32)}, real(15)};
}

/// Q4_K and Q5_K. The first piece has two factors, and six bits for each strip's scale and minimum.
Strip decode_with_minimums(const Block& block, const Index& strip, bool has_fifth_bits) {
  const Words first = block.piece(0);
  const auto six_bits = [&](int which) {
    const Word early = first[1 + which] & 63 * each_byte;
    const Word late =
        (first[3] >> 4 * which & 15 * each_byte) | (first[1 + which] >> 2 & 48 * each_byte);
    return small_real(select(strip < 4, early, late) >> (strip & 3) * 8 & 0xFF);
  };
  Words codes =
      bits_of_bytes(two_pieces(block, (has_fifth_bits ? 3 : 1) + (strip & 6)), (strip & 1) * 4, 4);
  if (has_fifth_bits) codes = above_nibbles(codes, two_pieces(block, 1), strip, 1);
  return {codes,
          {from_half_bits(first[0]) * six_bits(0)},
          real(0),
          -from_half_bits(first[0] >> 16) * six_bits(1)};
}

Strip decode_q6_k(const Block& block, const Index& strip) {
  const Index half = strip >> 2;
  const Words low =
      bits_of_bytes(two_pieces(block, half * 4 + (strip & 1) * 2), (strip & 2) * 2, 4);
  const Words high = two_pieces(block, 8 + half * 2);
  const Words all = block.piece(12);
  const Word four =
      select(strip < 4, select(strip < 2, all[0], all[1]), select(strip < 6, all[2], all[3]));
  const auto scale = [&](int which) {
    const Word top = bit_cast(four << 24 - 8 * which - (strip & 1) * 16, DType::I32);
    return from_half_bits(block.field(0)) * real(top >> 24);
  };
  return {above_nibbles(low, high, (strip & 3) * 2, 2), {scale(0), scale(1)}, real(32)};
}

/// A byte of the word less `zero`, for a card, which converts integers slowly. In the mantissa of
/// the right power of two, the byte is added to that.
Word byte_less(const Word& word, int byte, const Word& zero, const Word& scale) {
  const int shift = byte % 2 * 8;
  const Word power = real(1 << (23 - shift));
  // An instruction has room for one constant, so it takes two unless the power seems to vary. With
  // a scale that is NaN, any will do.
  const Word varying = bit_cast(select(scale == scale, power, scale), DType::U32);
  return bit_cast((word >> byte / 2 * 16 & 0xFF << shift) | varying, DType::F32) - (zero + power);
}

}  // namespace

Strip decode(const Block& block, const Index& strip) {
  const auto half = [&](int field) { return from_half_bits(block.field(field)); };
  switch (block.format()) {
    case BlockFormat::Q4_0: return {nibbles(block.piece(0)), {half(0)}, real(8)};
    case BlockFormat::Q4_1: return {nibbles(block.piece(0)), {half(0)}, real(0), half(1)};
    case BlockFormat::Q5_0: return {five_bit_codes(block, 1), {half(0)}, real(16)};
    case BlockFormat::Q5_1: return {five_bit_codes(block, 2), {half(0)}, real(0), half(1)};
    case BlockFormat::Q8_0: {
      Words codes = two_pieces(block, 0);
      for (Word& word : codes) word = word ^ 128 * each_byte;
      return {codes, {half(0)}, real(128)};
    }
    case BlockFormat::Q4_K: return decode_with_minimums(block, strip, false);
    case BlockFormat::Q5_K: return decode_with_minimums(block, strip, true);
    case BlockFormat::Q6_K: return decode_q6_k(block, strip);
    case BlockFormat::MXFP4: return decode_mxfp4(block);
    default: return {nibbles(block.piece(strip)), {half(0)}, small_real(block.field(1) & 0xFF)};
  }
}

std::vector<lang::Value<>> Strip::values(int first, int count) const {
  const bool converts_quickly = lang::Trace::current().target.target == "x86_64";
  std::vector<lang::Value<>> found;
  for (int i = first; i < first + count; ++i) {
    const Word &word = codes[i / 4], &scale = scales[i * scales.size() / strip_size];
    const Word whole = converts_quickly ? small_real(word >> i % 4 * 8 & 0xFF) - zero
                                        : byte_less(word, i % 4, zero, scale);
    found.push_back(offset ? fma(whole, scale, *offset) : whole * scale);
  }
  return found;
}

}  // namespace cubedock::detail::quantized
