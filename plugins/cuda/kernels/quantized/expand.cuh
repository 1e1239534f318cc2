// From a chunk of weights in shared memory to the registers that a matrix instruction takes.
//
// A unit's word has four neighbouring codes, and one mask yields the first with the third. So
// within a step, k is in another order than the instruction's own, and `InputRun` puts x in the
// same.
#pragma once

#include "kernels/mma_instructions.cuh"
#include "kernels/quantized/formats.cuh"

namespace cubedock::gpu::quantized {

using Fragment = MatrixInstruction<f16>::Fragment;

/// One step of a group's weights: the two bands of 16 rows.
struct Step {
  Fragment bands[2];
};

/// Two numbers of 16 bits in a word.
template <class Number>
struct Pairs {
  CUBEDOCK_DEVICE static std::uint32_t fma(std::uint32_t a, std::uint32_t b, std::uint32_t c) {
    if constexpr (std::is_same_v<Number, f16>) {
      asm("fma.rn.f16x2 %0, %0, %1, %2;" : "+r"(a) : "r"(b), "r"(c));
    } else {
      asm("fma.rn.bf16x2 %0, %0, %1, %2;" : "+r"(a) : "r"(b), "r"(c));
    }
    return a;
  }

  /// `scale` has the factor in its low half, and the offset in its high one.
  CUBEDOCK_DEVICE static std::uint32_t scaled(std::uint32_t codes, std::uint32_t scale) {
    std::uint32_t factors, offsets;
    asm("{ .reg .b16 low, high; mov.b32 {low, high}, %2;\n"
        "mov.b32 %0, {low, low}; mov.b32 %1, {high, high}; }"
        : "=r"(factors), "=r"(offsets)
        : "r"(scale));
    return fma(codes, factors, offsets);
  }
};

constexpr std::uint32_t both_halves = 0x00010001, negative_zeros = 0x80008000;

/// `pack` makes a word of a scale, for codes that start at `low_bit`. `expand` takes that, and a
/// word with a code in each half. Those may lie `rise` bits higher.
template <class Number>
struct Expansion;

/// A byte is a subnormal bf16 as it stands, so one multiply-add makes a weight of it. No factor is
/// large enough to undo all of 2^-133: the weights come out 2^32 too small, and x is made as much
/// larger.
template <>
struct Expansion<bf16> : Pairs<bf16> {
  static constexpr float x_factor = 0x1p32F;

  template <bool IsE2m1>
  CUBEDOCK_DEVICE static std::uint32_t pack(Scale scale, unsigned low_bit) {
    const float power = 0x1p101F / static_cast<float>(1 << (IsE2m1 ? 6 : low_bit));
    return pack_pair<bf16>(scale.factor * power * scale.factor_multiple,
                           scale.offset * 0x1p-32F * scale.offset_multiple);
  }

  template <bool IsE2m1>
  CUBEDOCK_DEVICE static std::uint32_t expand(std::uint32_t word, std::uint32_t mask,
                                              unsigned low_bit, unsigned rise,
                                              std::uint32_t scale) {
    // One copy has the sign in place, and the other the exponent and the mantissa, from bit 6 on.
    if constexpr (IsE2m1)
      return scaled((word & mask) * (0x1040 >> low_bit) & 0x81c0 * both_halves, scale);
    if (rise != 0) scale = fma(scale, 0x3f80 * both_halves - (rise << 7), negative_zeros);
    return scaled(word & mask, scale);
  }
};

/// In the mantissa of 1024, a code is added to that.
template <>
struct Expansion<f16> : Pairs<f16> {
  template <bool IsE2m1>
  CUBEDOCK_DEVICE static std::uint32_t pack(Scale scale, unsigned /*low_bit*/) {
    return pack_pair<f16>(scale.factor * scale.factor_multiple,
                          scale.offset * scale.offset_multiple);
  }

  template <bool IsE2m1>
  CUBEDOCK_DEVICE static std::uint32_t expand(std::uint32_t word, std::uint32_t mask,
                                              unsigned low_bit, unsigned /*rise*/,
                                              std::uint32_t scale) {
    std::uint32_t codes = word & mask;
    const auto power = [](unsigned exponent) { return ((15 + exponent) << 10) * both_halves; };
    if constexpr (IsE2m1) {
      const std::uint32_t placed = codes << (9 - low_bit) | codes << (12 - low_bit);
      return scaled(fma(placed & 0x8e00 * both_halves, power(15), negative_zeros), scale);
    }
    // The compiler would take an instruction for each constant.
    asm("lop3.b32 %0, %1, %2, %3, 0xea;" : "=r"(codes) : "r"(word), "r"(mask), "r"(power(10)));
    return scaled(fma(codes, power(-low_bit), power(10 - low_bit) | negative_zeros), scale);
  }
};

/// It is no memory access to the compiler, which may so share it among its uses.
CUBEDOCK_DEVICE Fragment load_matrices(std::uint32_t address) {
  Fragment f;
  asm("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
      : "=r"(f.blocks[0]), "=r"(f.blocks[1]), "=r"(f.blocks[2]), "=r"(f.blocks[3])
      : "r"(address));
  return f;
}

/// The same address, for `load_matrices`, from which nothing is loaded before this point.
CUBEDOCK_DEVICE std::uint32_t from_now_on(std::uint32_t address) {
  asm volatile("" : "+r"(address)::"memory");
  return address;
}

/// One panel of a chunk that has arrived. A whole plane makes it, and expands its steps in a loop
/// that is unrolled. The chunk's values from `depth` on count as zeros.
template <class Format, class Number>
class Panel {
  static constexpr unsigned block_steps = Format::layout.values / step_depth;
  static constexpr unsigned scale_steps = std::min(Format::steps_per_scale, panel_steps);

 public:
  /// Each unit decodes the scales of one row, and fetches those of its own four.
  CUBEDOCK_DEVICE Panel(std::uint32_t chunk, unsigned number, int depth)
      : chunk_(static_cast<const std::byte*>(__cvta_shared_to_generic(chunk))),
        own_piece_(chunk + 16 * lane_index()),
        number_(number) {
#pragma unroll
    for (unsigned step = 0; step < panel_steps; step += scale_steps) {
      const auto [block, panel, within] = place_of(step);
      const StoredRow<Format> row{chunk_ + block * Format::layout.block_size(), lane_index(), 0};
      const unsigned low_bit = low_bits_[step / scale_steps] =
          Format::codes(row, panel, within).low_bit;
      const std::uint32_t scale = Expansion<Number>::template pack<Format::is_e2m1>(
          Format::scale(row, panel, within), low_bit);
      const bool exists = static_cast<int>(block * Format::layout.values) < depth;
#pragma unroll
      for (unsigned octet = 0; octet < 4; ++octet) {
        scales_[step / scale_steps][octet] =
            __shfl_sync(~0U, exists ? scale : 0, 8 * octet + lane_group());
      }
    }
  }

  CUBEDOCK_DEVICE Step expand(unsigned step) const {
    const auto [block, panel, within] = place_of(step);
    const unsigned offset = block * Format::layout.block_size();
    Step expanded;
#pragma unroll
    for (unsigned octet = 0; octet < 4; ++octet) {
      const unsigned row = 8 * octet + lane_group();
      const Codes codes = Format::codes(
          Row{{chunk_ + offset, row, lane_place()}, own_piece_ + offset, octet}, panel, within);
      const std::uint32_t mask = (((1U << codes.bits) - 1) << codes.low_bit) * both_halves;
#pragma unroll
      for (unsigned odd = 0; odd < 2; ++odd) {
        expanded.bands[octet / 2].blocks[2 * odd + octet % 2] =
            Expansion<Number>::template expand<Format::is_e2m1>(
                codes.word >> 8 * odd, mask, codes.low_bit,
                codes.low_bit - low_bits_[step / scale_steps], scales_[step / scale_steps][octet]);
      }
    }
    return expanded;
  }

 private:
  /// One instruction loads a word for all four rows of a unit.
  struct Row : StoredRow<Format> {
    std::uint32_t own_piece;
    unsigned octet;

    CUBEDOCK_DEVICE std::uint32_t word(unsigned i) const {
      return load_matrices(own_piece + 16 * group_rows * i).blocks[octet];
    }
  };

  /// The block of the chunk, the panel of the block, and the step of that.
  CUBEDOCK_DEVICE uint3 place_of(unsigned step) const {
    if constexpr (block_steps > panel_steps) return {0, number_, step};
    return {number_ * (panel_steps / block_steps) + step / block_steps, 0, step % block_steps};
  }

  const std::byte* chunk_;
  std::uint32_t own_piece_, number_;
  std::uint32_t scales_[panel_steps / scale_steps][4];
  unsigned low_bits_[panel_steps / scale_steps];  ///< The compiler knows them.
};

/// Where a piece of 16 bytes lies among swizzled rows of eight.
CUBEDOCK_DEVICE unsigned swizzled(unsigned row, unsigned piece) {
  return panel_line_size * row + 16 * (piece ^ row % 8);
}

/// Plain weights lie in swizzled rows, which end in zeros.
template <class Number>
class Panel<Plain, Number> {
 public:
  CUBEDOCK_DEVICE Panel(std::uint32_t chunk, unsigned /*number*/, int /*depth*/) : chunk_(chunk) {}

  CUBEDOCK_DEVICE Step expand(unsigned step) const {
    const std::uint32_t own = chunk_ + swizzled(lane_index() % 16, 2 * step + lane_index() / 16);
    return {{load_matrices(own), load_matrices(own + 16 * panel_line_size)}};
  }

 private:
  std::uint32_t chunk_;
};

/// Calls `function` with values of the product's format, and of the type that it multiplies.
CUBEDOCK_DEVICE void visit_types(const Product& product, const auto& function) {
  visit_format(product.format, [&](auto format) CUBEDOCK_INLINED {
    product.is_f16 ? function(format, f16{}) : function(format, bf16{});
  });
}

}  // namespace cubedock::gpu::quantized
