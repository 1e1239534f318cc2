// The value that a block holds, found on the host and apart from the kernels' decoding. It needs
// nothing of the library, so that the conformance suite can use it.
#pragma once

#include "quantized/formats.hpp"

#include <bit>
#include <cmath>

namespace cubedock::detail::quantized {

struct Decoded {
  double value;
  double magnitude;  ///< Of the largest terms that a kernel may make it from.
};

/// Value i of a block. `byte(at)` gives a byte of the plain block.
template <class Byte>
Decoded value_in_block(BlockFormat format, int i, const Byte& byte) {
  const auto bits = [&](int at, int low, int count) {
    return (byte(at) >> low) & ((1 << count) - 1);
  };
  const auto half = [&](int at) {
    const auto both = static_cast<std::uint16_t>(byte(at) | (byte(at + 1) << 8));
    return static_cast<double>(std::bit_cast<Float16>(both));
  };
  const auto as_signed = [&](int at) { return (byte(at) ^ 128) - 128; };
  const auto nibble = [&](int at) { return bits(at + i / 32 * 16 + i % 16, i % 32 / 16 * 4, 4); };
  const auto five_bits = [&](int at) { return nibble(at + 4) + 16 * bits(at + i / 8, i % 8, 1); };
  const auto scaled = [](double scale, int code, int zero, double offset = 0) {
    return Decoded{scale * (code - zero) + offset,
                   std::abs(scale) * (code + zero) + std::abs(offset)};
  };

  const int j = i / 32;
  switch (format) {
    case BlockFormat::Q4_0: return scaled(half(0), nibble(2), 8);
    case BlockFormat::Q4_1: return scaled(half(0), nibble(4), 0, half(2));
    case BlockFormat::Q5_0: return scaled(half(0), five_bits(2), 16);
    case BlockFormat::Q5_1: return scaled(half(0), five_bits(4), 0, half(2));
    case BlockFormat::Q8_0: return scaled(half(0), as_signed(2 + i) + 128, 128);
    case BlockFormat::Q4_K:
    case BlockFormat::Q5_K: {
      const bool is_five = format == BlockFormat::Q5_K;
      const int code = bits((is_five ? 48 : 16) + j / 2 * 32 + i % 32, j % 2 * 4, 4) +
                       (is_five ? 16 * bits(16 + i % 32, j, 1) : 0);
      const int scale = j < 4 ? bits(4 + j, 0, 6) : bits(8 + j, 0, 4) + 16 * bits(j, 6, 2);
      const int least = j < 4 ? bits(8 + j, 0, 6) : bits(8 + j, 4, 4) + 16 * bits(4 + j, 6, 2);
      return scaled(half(0) * scale, code, 0, -half(2) * least);
    }
    case BlockFormat::Q6_K: {
      const int code = bits(i / 128 * 64 + i % 64, i / 64 % 2 * 4, 4) +
                       16 * bits(128 + i / 128 * 32 + i % 32, j % 4 * 2, 2);
      return scaled(half(208) * as_signed(192 + i / 16), code, 32);
    }
    case BlockFormat::MXFP4: {
      const int code = nibble(1), size = std::array{0, 1, 2, 3, 4, 6, 8, 12}.at(code % 8);
      return scaled(std::ldexp(1.0, byte(0) - 128), 16 + (code < 8 ? size : -size), 16);
    }
    default: return scaled(half(0), nibble(4), byte(2));
  }
}

}  // namespace cubedock::detail::quantized
