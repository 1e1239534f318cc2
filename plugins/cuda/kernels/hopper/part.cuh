// Loops over an array of registers without unrolling, which keeps long loop bodies small.
#pragma once

#include "kernels/hopper/arguments.hpp"

namespace cubedock::gpu::hopper {

/// A piece's worth of a unit's registers. Registers cannot be indexed, so it branches to the moves
/// for the part that is wanted.
struct Part {
  static constexpr int size = piece_size / plane_size / sizeof(std::uint32_t);
  std::uint32_t words[size]{};

  template <int Count>
  __device__ void take_from(std::uint32_t (&whole)[Count], int index) {
    pair_with(whole, index, [](std::uint32_t& own, std::uint32_t other) { own = other; });
  }

  template <int Count>
  __device__ void give_to(std::uint32_t (&whole)[Count], int index) {
    pair_with(whole, index, [](std::uint32_t own, std::uint32_t& other) { other = own; });
  }

 private:
  template <int First = 0, int Count, class Move>
  __device__ void pair_with(std::uint32_t (&whole)[Count], int index, const Move& move) {
    if constexpr (First + size < Count) {
      if (index != First / size) return pair_with<First + size>(whole, index, move);
    }
#pragma unroll
    for (int i = 0; i < size && First + i < Count; ++i) move(words[i], whole[First + i]);
    // Without this, the branches would be merged into a selection for every register.
    asm volatile("// part %0" ::"n"(First));
  }
};

/// Calls `change(words, index of the first)` on one part after another.
template <int Count, class Change>
__device__ void change_in_parts(std::uint32_t (&whole)[Count], const Change& change) {
  if constexpr (Count <= Part::size) {
    change(whole, 0);
  } else {
#pragma unroll 1
    for (int index = 0; index * Part::size < Count; ++index) {
      Part part;
      part.take_from(whole, index);
      change(part.words, index * Part::size);
      part.give_to(whole, index);
    }
  }
}

}  // namespace cubedock::gpu::hopper
