// Fills an operand's stages with cp.async, at any alignment.
//
// cp.async needs aligned addresses. A line of 16-bit elements that starts between them is copied
// from the aligned address before it, running over into the stage's padding, and is shifted into
// place once it has landed. So unaligned operands keep 16-byte reads and a deep pipeline.
#pragma once

#include "common/kernels/tile.cuh"
#include "kernels/mma_instructions.cuh"
#include "kernels/mma_shapes.hpp"

namespace cubedock::gpu {

/// Copies the first `count` of `Size` bytes, and zeroes the rest.
template <int Size>
CUBEDOCK_DEVICE void copy_async(std::byte* shared, const std::byte* global, int count) {
  const std::uint32_t address = shared_address(shared);
  if constexpr (Size == 16) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(address), "l"(global),
                 "r"(count));
  } else {
    asm volatile("cp.async.ca.shared.global [%0], [%1], %3, %2;" ::"r"(address), "l"(global),
                 "r"(count), "n"(Size));
  }
}

CUBEDOCK_DEVICE void commit_copies() { asm volatile("cp.async.commit_group;" ::: "memory"); }

/// Waits until at most `pending` of this unit's groups of copies are in flight.
template <int Most = mma_max_stages - 2>
CUBEDOCK_DEVICE void wait_for_copies(int pending) {
  if (Most == 0 || pending == Most) {
    asm volatile("cp.async.wait_group %0;" ::"n"(Most) : "memory");
  } else if constexpr (Most > 0) {
    wait_for_copies<Most - 1>(pending);
  }
}

/// The 16 bytes that start `shift` bytes into `low`.
CUBEDOCK_DEVICE uint4 shifted(uint4 low, uint4 high, unsigned shift) {
  std::uint32_t words[]{low.x, low.y, low.z, low.w, high.x, high.y, high.z, high.w};
#pragma unroll
  for (int i = 0; i < 6; ++i) words[i] = (shift & 8) != 0 ? words[i + 2] : words[i];
#pragma unroll
  for (int i = 0; i < 5; ++i) words[i] = (shift & 4) != 0 ? words[i + 1] : words[i];
  const auto word = [&](int i) { return __funnelshift_r(words[i], words[i + 1], 8 * shift); };
  return {word(0), word(1), word(2), word(3)};
}

/// A unit copies the same 16-byte chunk of every few lines. These lie a multiple of 16 bytes apart,
/// as do successive stages, so that one shift serves all that the unit ever copies.
template <class Input, int Extent, int Depth>
class AsyncLoader {
 public:
  static constexpr int size = sizeof(Input);

  CUBEDOCK_DEVICE AsyncLoader(const Factor& factor, const Tile& tile, std::uint64_t x,
                              std::uint64_t x_end)
      : factor_(factor), extent_(count_before(x_end, x, Extent)) {
    const unsigned chunk = by_layout([](int chunks) { return threadIdx.x % chunks; });
    line_ = by_layout([](int chunks) { return threadIdx.x / chunks; });
    next_ = reinterpret_cast<const std::byte*>(
        element_at<Input>(factor, tile.origin.batch, x, tile.k_begin) + line_ * factor.line_stride);
    shift_ = size == 2 ? reinterpret_cast<std::uintptr_t>(next_) % 16 : 0;
    start_ = 16 * chunk - shift_;
    next_ += start_;
    destination_ = line_ * by_layout(pitch) + 16 * chunk;
    runs_over_ = shift_ != 0 && chunk == by_layout([](int chunks) { return chunks - 1U; });
  }

  /// Starts to copy the next stage, of which `k_count` positions along k exist.
  CUBEDOCK_DEVICE void fetch(std::byte* stage, int k_count) {
    const int bytes = (factor_.k_major ? k_count : extent_) * size - start_;
    for_each_line(k_count, [&](int i, const std::byte* source, bool exists) {
      std::byte* destination = stage + destination_ + i * destination_step();
      const int count = exists ? bytes : 0;
      if (size == 8 && factor_.alignment < 16) {
        copy_async<8>(destination, source, count > 0 ? 8 : 0);
        copy_async<8>(destination + 8, source + 8, count > 8 ? 8 : 0);
        return;
      }
      copy_async<16>(destination, source, min(max(count, 0), 16));
      if (runs_over_) copy_async<16>(destination + 16, source + 16, max(count - 16, 0));
    });
  }

  /// Asks the last-level cache for the next stage. This is safe while an earlier kernel may still
  /// write it, since that cache is coherent.
  CUBEDOCK_DEVICE void prefetch(int k_count) {
    const bool wanted = start_ < (factor_.k_major ? k_count : extent_) * size;
    for_each_line(k_count, [&](int, const std::byte* source, bool exists) {
      if (wanted && exists) asm volatile("prefetch.global.L2 [%0];" ::"l"(source));
    });
  }

  /// Shifts a stage whose copies have landed. A line belongs to one plane, and all its lanes call.
  CUBEDOCK_DEVICE void realign(std::byte* stage) const {
    if (size != 2 || factor_.alignment >= 16) return;
    const auto chunk = [&](int i) {
      return reinterpret_cast<uint4*>(stage + destination_ + i * destination_step());
    };
    uint4 moved[passes];
    __syncwarp();
#pragma unroll
    for (int i = 0; i < passes; ++i) moved[i] = shifted(chunk(i)[0], chunk(i)[1], shift_);
    __syncwarp();
#pragma unroll
    for (int i = 0; i < passes; ++i) *chunk(i) = moved[i];
  }

 private:
  static constexpr int passes = Extent * Depth * size / (16 * mma_units);
  static_assert(passes * 16 * mma_units == Extent * Depth * size);
  static_assert(size != 2 || std::max(Extent, Depth) <= 256, "8 lines a pass, each in one plane");

  static constexpr int pitch(int chunks) { return line_pitch(16 * chunks / size, size); }

  /// `function` of the number of chunks in a line, which is a constant on either branch.
  template <class Function>
  CUBEDOCK_DEVICE auto by_layout(const Function& function) const {
    return factor_.k_major ? function(Depth * size / 16) : function(Extent * size / 16);
  }

  CUBEDOCK_DEVICE int destination_step() const {
    return by_layout([](int chunks) { return mma_units / chunks * pitch(chunks); });
  }

  /// Visits this unit's chunks of the next stage, and moves on.
  template <class Function>
  CUBEDOCK_DEVICE void for_each_line(int k_count, const Function& function) {
    const int step = by_layout([](int chunks) { return mma_units / chunks; });
    const int lines = (factor_.k_major ? extent_ : k_count) - line_;
#pragma unroll
    for (int i = 0; i < passes; ++i) {
      function(i, next_ + i * (step * size * factor_.line_stride), i * step < lines);
    }
    next_ += Depth * size * (factor_.k_major ? 1 : factor_.line_stride);
  }

  const Factor& factor_;
  const std::byte* next_;
  int extent_, line_;
  int start_;  ///< Of this unit's chunk, in bytes from the line's first element.
  unsigned shift_, destination_;
  bool runs_over_;
};

}  // namespace cubedock::gpu
