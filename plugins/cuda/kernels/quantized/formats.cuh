// What each format's bits mean.
//
// A format reads a `Row`, which is one block of one row of the weights. `row.piece(i)` is 16 bytes
// of its body, and `row.field(i)` two of its head. Four units share each step of 16 values:
// `row.place` says which this is, and `row.word(i)` is its quarter of a piece. A step is named by
// its panel in the block, and its number in that.
#pragma once

#include "kernels/platform.cuh"
#include "kernels/quantized/arguments.hpp"

/// For a lambda that uses registers of its caller's, and is too long to be inlined unasked.
#define CUBEDOCK_INLINED __attribute__((always_inline))

namespace cubedock::gpu::quantized {

/// A value is `factor * code + offset`. Where a block has several scales, each is a multiple of the
/// block's own, which a kernel so prepares only once.
struct Scale {
  float factor, offset;
  float factor_multiple = 1, offset_multiple = 1;
};

/// Four codes, one in each byte. The other bits are arbitrary.
struct Codes {
  std::uint32_t word;
  unsigned low_bit, bits;
};

CUBEDOCK_DEVICE float half_in(std::uint32_t word) {
  return f16_bits_to_float(static_cast<std::uint16_t>(word));
}

/// It takes one instruction where `byte` is known.
template <bool IsSigned>
CUBEDOCK_DEVICE float byte_in(std::uint32_t word, unsigned byte) {
  float value;
  if constexpr (IsSigned) {
    asm("cvt.rn.f32.s8 %0, %1;" : "=f"(value) : "r"(word >> 8 * byte));
  } else {
    asm("cvt.rn.f32.u8 %0, %1;" : "=f"(value) : "r"(word >> 8 * byte));
  }
  return value;
}

/// The bits of `ones` where the mask has ones, and else those of `zeros`.
CUBEDOCK_DEVICE std::uint32_t blend(std::uint32_t mask, std::uint32_t ones, std::uint32_t zeros) {
  asm("lop3.b32 %0, %0, %1, %2, 0xe4;" : "+r"(ones) : "r"(zeros), "r"(mask));
  return ones;
}

CUBEDOCK_DEVICE Scale with_zero(float factor, float zero, float multiple = 1) {
  return {factor, -zero * factor, multiple, multiple};
}

CUBEDOCK_DEVICE Codes nibbles(std::uint32_t word, unsigned which) { return {word, 4 * which, 4}; }

/// Puts so many bits of each byte of `high`, from `low_bit` up, above the codes' four.
CUBEDOCK_DEVICE Codes extended(Codes codes, std::uint32_t high, unsigned low_bit, unsigned bits) {
  const std::uint32_t moved = __funnelshift_r(high, high, low_bit - 4);
  return {blend(0x0f0f0f0f, codes.word >> codes.low_bit, moved), 0, 4 + bits};
}

template <unsigned Number, unsigned StepsPerScale = 2>
struct Blocks {
  static constexpr unsigned number = Number;
  static constexpr Layout layout = layout_of(Number);
  static constexpr unsigned steps_per_scale = StepsPerScale;
  /// A code is then a float of four bits, and stands for twice its value.
  static constexpr bool is_e2m1 = Number == CUBEDOCK_FORMAT_MXFP4;
};

/// Q4_0, Q4_1, Q5_0 and Q5_1.
template <unsigned Number, bool HasOffset, bool HasFifthBits>
struct SmallBlocks : Blocks<Number> {
  CUBEDOCK_DEVICE static Scale scale(const auto& row, unsigned /*panel*/, unsigned /*step*/) {
    const float factor = half_in(row.field(0));
    if constexpr (HasOffset) return {factor, half_in(row.field(1))};
    return with_zero(factor, HasFifthBits ? 16 : 8);
  }
  CUBEDOCK_DEVICE static Codes codes(const auto& row, unsigned /*panel*/, unsigned step) {
    const Codes low = nibbles(row.word(0), step);
    if constexpr (HasFifthBits) {
      // The product has bit j of the four at 8 j + 4.
      const unsigned low_bit = row.place % 2 * 4;
      const std::uint32_t four =
          row.field_byte(1 + HasOffset + step, row.place / 2) & 15 << low_bit;
      return extended(low, four * (0x02040810 >> low_bit), 4, 1);
    }
    return low;
  }
};

struct Q8_0 : Blocks<CUBEDOCK_FORMAT_Q8_0> {
  CUBEDOCK_DEVICE static Scale scale(const auto& row, unsigned /*panel*/, unsigned /*step*/) {
    return with_zero(half_in(row.field(0)), 128);
  }
  CUBEDOCK_DEVICE static Codes codes(const auto& row, unsigned /*panel*/, unsigned step) {
    return {row.word(step) ^ 0x80808080, 0, 8};
  }
};

/// Q4_K and Q5_K. The first piece has two factors, and six bits for the scale and minimum of each
/// 32 values.
template <unsigned Number, bool HasFifthBits>
struct WithMinimums : Blocks<Number> {
  CUBEDOCK_DEVICE static Scale scale(const auto& row, unsigned panel, unsigned step) {
    const uint4 first = row.piece(0);
    const auto six_bits = [&](std::uint32_t early, std::uint32_t late) {
      const std::uint32_t four = panel < 2 ? early : blend(0x0f0f0f0f, late, early >> 2);
      return byte_in<false>(blend(0x3f3f3f3f, four, 0) >> panel % 2 * 16, step / 2);
    };
    return {half_in(first.x), -half_in(first.x >> 16), six_bits(first.y, first.w),
            six_bits(first.z, first.w >> 4)};
  }
  CUBEDOCK_DEVICE static Codes codes(const auto& row, unsigned panel, unsigned step) {
    const unsigned piece = (HasFifthBits ? 3 : 1) + 2 * panel + step % 2;
    const Codes low = nibbles(row.word(piece), step / 2);
    if constexpr (HasFifthBits)
      return extended(low, row.word(1 + step % 2), 2 * panel + step / 2, 1);
    return low;
  }
};

struct Q6_K : Blocks<CUBEDOCK_FORMAT_Q6_K, 1> {
  CUBEDOCK_DEVICE static Scale scale(const auto& row, unsigned panel, unsigned step) {
    const uint4 all = row.piece(12);
    const std::uint32_t four =
        panel < 2 ? (panel == 0 ? all.x : all.y) : (panel == 2 ? all.z : all.w);
    return with_zero(half_in(row.field(0)), 32, byte_in<true>(four, step));
  }
  CUBEDOCK_DEVICE static Codes codes(const auto& row, unsigned panel, unsigned step) {
    return extended(nibbles(row.word(panel / 2 * 4 + step), panel % 2),
                    row.word(8 + panel / 2 * 2 + step % 2), panel % 2 * 4 + step / 2 * 2, 2);
  }
};

struct Mxfp4 : Blocks<CUBEDOCK_FORMAT_MXFP4> {
  CUBEDOCK_DEVICE static Scale scale(const auto& row, unsigned /*panel*/, unsigned /*step*/) {
    const std::uint32_t exponent = row.field(0);
    return {__uint_as_float(exponent < 2 ? (exponent + 1) << 21 : (exponent - 1) << 23), 0};
  }
  CUBEDOCK_DEVICE static Codes codes(const auto& row, unsigned /*panel*/, unsigned step) {
    return nibbles(row.word(0), step);
  }
};

template <unsigned Number>
struct Int4 : Blocks<Number, layout_of(Number).values / step_depth> {
  CUBEDOCK_DEVICE static Scale scale(const auto& row, unsigned /*panel*/, unsigned /*step*/) {
    return with_zero(half_in(row.field(0)), static_cast<std::uint8_t>(row.field(1)));
  }
  CUBEDOCK_DEVICE static Codes codes(const auto& row, unsigned panel, unsigned step) {
    return nibbles(row.word(2 * panel + step / 2), step % 2);
  }
};

struct Plain {
  static constexpr unsigned number = plain_format;
  static constexpr Layout layout = layout_of(plain_format);
};

/// Calls `function` with a value of the format's type.
CUBEDOCK_DEVICE auto visit_format(unsigned format, const auto& function) {
  switch (format) {
    case CUBEDOCK_FORMAT_Q4_0: return function(SmallBlocks<CUBEDOCK_FORMAT_Q4_0, false, false>{});
    case CUBEDOCK_FORMAT_Q4_1: return function(SmallBlocks<CUBEDOCK_FORMAT_Q4_1, true, false>{});
    case CUBEDOCK_FORMAT_Q5_0: return function(SmallBlocks<CUBEDOCK_FORMAT_Q5_0, false, true>{});
    case CUBEDOCK_FORMAT_Q5_1: return function(SmallBlocks<CUBEDOCK_FORMAT_Q5_1, true, true>{});
    case CUBEDOCK_FORMAT_Q8_0: return function(Q8_0{});
    case CUBEDOCK_FORMAT_Q4_K: return function(WithMinimums<CUBEDOCK_FORMAT_Q4_K, false>{});
    case CUBEDOCK_FORMAT_Q5_K: return function(WithMinimums<CUBEDOCK_FORMAT_Q5_K, true>{});
    case CUBEDOCK_FORMAT_Q6_K: return function(Q6_K{});
    case CUBEDOCK_FORMAT_MXFP4: return function(Mxfp4{});
    case CUBEDOCK_FORMAT_INT4_G32: return function(Int4<CUBEDOCK_FORMAT_INT4_G32>{});
    case CUBEDOCK_FORMAT_INT4_G64: return function(Int4<CUBEDOCK_FORMAT_INT4_G64>{});
    case CUBEDOCK_FORMAT_INT4_G128: return function(Int4<CUBEDOCK_FORMAT_INT4_G128>{});
    default: return function(Plain{});
  }
}

/// A `Row` that is read with ordinary loads. `block` is where the group's block starts.
template <class Format>
struct StoredRow {
  static constexpr unsigned heads = group_rows * Format::layout.body_size;
  const std::byte* block;
  unsigned row, place;

  template <class T>
  CUBEDOCK_DEVICE T at(unsigned offset) const {
    return *reinterpret_cast<const T*>(block + offset);
  }
  CUBEDOCK_DEVICE uint4 piece(unsigned i) const { return at<uint4>(16 * (i * group_rows + row)); }
  CUBEDOCK_DEVICE std::uint32_t word(unsigned i) const {
    return at<std::uint32_t>(16 * (i * group_rows + row) + 4 * place);
  }
  CUBEDOCK_DEVICE std::uint32_t field(unsigned i) const {
    if constexpr (Format::layout.head_size == 1) return at<std::uint8_t>(heads + row);
    return at<std::uint16_t>(heads + 2 * (i * group_rows + row));
  }
  CUBEDOCK_DEVICE std::uint32_t field_byte(unsigned i, unsigned byte) const {
    return at<std::uint8_t>(heads + 2 * (i * group_rows + row) + byte);
  }
};

}  // namespace cubedock::gpu::quantized
