// Philox 4x32-10, as Salmon, Moraes, Dror and Shaw describe it in "Parallel random numbers: as easy
// as 1, 2, 3" (2011). A word is a u32, of the host or in a kernel.
#pragma once

#include "lang/trace/indexing.hpp"

#include <array>
#include <cstdint>

namespace cubedock::operations::random {

inline std::uint32_t high_product(std::uint32_t a, std::uint32_t b) {
  return static_cast<std::uint32_t>(std::uint64_t{a} * b >> 32U);
}

template <class Word>
[[nodiscard]] std::array<Word, 4> philox(std::array<Word, 4> block, std::array<Word, 2> key) {
  constexpr std::uint32_t first = 0xD2511F53, second = 0xCD9E8D57;
  for (int round = 0; round < 10; ++round) {
    block = {high_product(block[2], second) ^ block[1] ^ key[0], block[2] * second,
             high_product(block[0], first) ^ block[3] ^ key[1], block[0] * first};
    key = {key[0] + 0x9E3779B9U, key[1] + 0xBB67AE85U};
  }
  return block;
}

}  // namespace cubedock::operations::random
