// A seed's sequences. Users rely on their values, which docs/random.md states.
#pragma once

#include "operation/expected.hpp"

#include <cubedock/lang/value.hpp>

#include <array>
#include <string_view>
#include <vector>

namespace cubedock::operations::random {

enum class Distribution : std::uint8_t { Uniform, Normal };

constexpr std::string_view to_string(Distribution distribution) {
  return detail::name_of(distribution, "uniform", "normal");
}

/// It is made of blocks, each from the 128 bits that Philox gives for the block's number.
class Sequence {
 public:
  Sequence(Distribution distribution, DType dtype) : distribution_(distribution), dtype_(dtype) {}

  /// In elements: 2, 4 or 8.
  [[nodiscard]] std::uint32_t block_size() const { return 128 / element_bits(); }

  /// In a kernel: the block that holds a position, which is read with no sign. The key is the
  /// seed's halves, the low one first. Narrow floats are given as f32.
  [[nodiscard]] std::vector<lang::Value<>> block_at(const std::array<lang::Value<>, 2>& key,
                                                    const lang::Index& position) const;

  /// On the host.
  [[nodiscard]] detail::Expected expect(std::uint64_t seed, std::uint64_t position) const;

 private:
  /// The random bits that an element takes. With 16, a normal value would have no tails.
  [[nodiscard]] std::uint32_t element_bits() const;
  /// The counter's last word. It keeps sequences that share out their bits differently apart.
  [[nodiscard]] std::uint32_t layout_word() const;

  Distribution distribution_;
  DType dtype_;
};

}  // namespace cubedock::operations::random
