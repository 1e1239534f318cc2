// What each format's bits mean, for every kernel that reads them.
#pragma once

#include "quantized/blocks.hpp"

#include <optional>

namespace cubedock::detail::quantized {

/// 32 neighbouring values, each of which is `scale * (code - zero) + offset`. The reals are f32.
struct Strip {
  Words codes;  ///< Eight, each with four codes as its bytes.
  /// One for the whole strip, or one for each half.
  std::vector<lang::Value<>> scales;
  lang::Value<> zero;
  std::optional<lang::Value<>> offset{};

  /// As f32, with no more than one rounding.
  [[nodiscard]] std::vector<lang::Value<>> values(int first = 0, int count = strip_size) const;
};

/// The strip of that number in the block. With a constant number it takes fewer instructions.
[[nodiscard]] Strip decode(const Block& block, const lang::Index& strip);

}  // namespace cubedock::detail::quantized
