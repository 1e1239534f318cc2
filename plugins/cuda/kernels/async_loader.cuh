// Fills an operand's stages with cp.async, at any alignment.
//
// cp.async moves aligned pieces of 16, 8 or 4 bytes, and takes the widest that the lines allow. A
// line that starts between two words is copied in pieces of 16 from the aligned address before it,
// running over into the stage's padding, and is shifted into place once it has landed.
#pragma once

#include "cuda_hip/kernels/tile.cuh"
#include "kernels/mma_instructions.cuh"
#include "kernels/mma_shapes.hpp"

#include <bit>

namespace cubedock::gpu {

template <int Size>
CUBEDOCK_DEVICE void copy_async(std::uint32_t shared, const std::byte* global) {
  if constexpr (Size == 16) {
    asm volatile("cp.async.cg.shared.global.L2::256B [%0], [%1], 16;" ::"r"(shared), "l"(global));
  } else {
    asm volatile("cp.async.ca.shared.global.L2::256B [%0], [%1], %2;" ::"r"(shared), "l"(global),
                 "n"(Size));
  }
}

/// Copies the first `count` of `Size` bytes, and zeroes the rest.
template <int Size>
CUBEDOCK_DEVICE void copy_async(std::uint32_t shared, const std::byte* global, int count) {
  count = min(max(count, 0), Size);
  if constexpr (Size == 16) {
    asm volatile("cp.async.cg.shared.global.L2::256B [%0], [%1], 16, %2;" ::"r"(shared),
                 "l"(global), "r"(count));
  } else {
    asm volatile("cp.async.ca.shared.global.L2::256B [%0], [%1], %2, %3;" ::"r"(shared),
                 "l"(global), "n"(Size), "r"(count));
  }
}

CUBEDOCK_DEVICE void commit_copies() { asm volatile("cp.async.commit_group;" ::: "memory"); }

/// Waits until at most `pending` of this unit's groups of copies are in flight. The instruction
/// takes only a constant, so this searches for it.
template <unsigned Least = 0, unsigned Most = mma_max_stages - 2>
CUBEDOCK_DEVICE void wait_for_copies(unsigned pending) {
  if constexpr (Least == Most) {
    asm volatile("cp.async.wait_group %0;" ::"n"(Most) : "memory");
  } else {
    constexpr unsigned middle = (Least + Most) / 2;
    pending <= middle ? wait_for_copies<Least, middle>(pending)
                      : wait_for_copies<middle + 1, Most>(pending);
  }
}

CUBEDOCK_DEVICE uint4& chunk_at(std::uint32_t shared) {
  return *static_cast<uint4*>(__cvta_shared_to_generic(shared));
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

template <unsigned Power>
inline constexpr int bits_of = std::countr_zero(Power);

/// A unit copies the same piece of every few lines. These lie a multiple of 16 bytes apart,
/// as do successive stages, so that one shift serves all that the unit ever copies.
///
/// Past the edge along m or n a stage holds anything: that reaches only sums which are not stored.
template <class Input, int Extent, int Depth>
class AsyncLoader {
 public:
  /// `stage` is the shared address of the operand's first stage; a slot is a distance from it.
  CUBEDOCK_DEVICE AsyncLoader(const Factor& factor, const Tile& tile, std::uint64_t x, int extent,
                              std::uint32_t stage)
      : factor_(factor),
        line_step_(size * (1 << pass_bits()) * factor.line_stride),
        stage_step_(size * Depth * factor.k_stride) {
    next_ = reinterpret_cast<const std::byte*>(
        element_at<Input>(factor, tile.origin.batch, x, tile.k_begin) +
        line() * factor.line_stride);
    shift_ = shifts() ? kept(reinterpret_cast<std::uintptr_t>(next_) % 16) : 0;
    next_ += start();
    const int pitch = factor.k_major ? line_pitch(Depth, size) : line_pitch(Extent, size);
    destination_ = kept(stage + line() * pitch + (piece() << piece_bits()));
    destination_step_ = kept(pitch << pass_bits());

    const int bytes = (factor.k_major ? Depth : extent) * size - start();
    const int lines = (factor.k_major ? extent : Depth) - line();
    const int count = passes_over(lines);
    const bool is_last = piece() == (1 << line_bits()) - 1;
    count_ = kept(bytes > 0 ? count : 0);
    second_count_ = kept(bytes > 16 && is_last ? count : 0);
  }

  /// Asks the last-level cache for the first `k_count` positions. This is safe while an earlier
  /// kernel may still write them, since that cache is coherent.
  CUBEDOCK_DEVICE void prefetch(int k_count) const {
    const std::byte* source = next_;
#pragma unroll 1
    for (; k_count > 0; k_count -= Depth, source += stage_step_) {
      const Reach reach = reach_within(k_count);
      const int count = reach.bytes > 0 ? min(count_, reach.passes) : 0;
#pragma unroll 1
      for (int i = 0; i < count; ++i) {
        asm volatile("prefetch.global.L2 [%0];" ::"l"(source + i * line_step_));
      }
    }
  }

  /// Starts to copy the next stage, which lies within k.
  CUBEDOCK_DEVICE void fetch(std::uint32_t slot) {
    copy(slot, [](int, int, auto width, std::uint32_t shared, const std::byte* global) {
      copy_async<width()>(shared, global);
    });
    next_ += stage_step_;
  }

  /// The same for a last stage, which is zero past its first `k_count` positions.
  CUBEDOCK_DEVICE void fetch_last(std::uint32_t slot, int k_count) const {
    const Reach reach = reach_within(k_count);
    copy(slot, [&](int i, int offset, auto width, std::uint32_t shared, const std::byte* global) {
      copy_async<width()>(shared, global, i < reach.passes ? reach.bytes - offset : 0);
    });
  }

  /// Shifts a stage whose copies have landed. A line belongs to one plane, and all its lanes call.
  CUBEDOCK_DEVICE void realign(std::uint32_t slot) const {
    if (!shifts()) return;
    const auto address = [&](int i) { return destination_ + slot + i * destination_step_; };
    uint4 moved[passes];
    __syncwarp();
#pragma unroll
    for (int i = 0; i < passes; ++i) {
      moved[i] = shifted(chunk_at(address(i)), chunk_at(address(i) + 16), shift_);
    }
    __syncwarp();
#pragma unroll
    for (int i = 0; i < passes; ++i) chunk_at(address(i)) = moved[i];
  }

 private:
  static constexpr int size = sizeof(Input);
  static constexpr int passes = Extent * Depth * size / (16 * mma_units);  ///< In pieces of 16.
  static_assert(passes * 16 * mma_units == Extent * Depth * size);
  static_assert(std::max(Extent, Depth) * size <= 512, "8 lines a pass, each in one plane");

  CUBEDOCK_DEVICE bool shifts() const { return size < 4 && factor_.alignment < 4; }

  /// The logarithms of the bytes in a piece, the pieces in a line and the lines in a pass.
  CUBEDOCK_DEVICE int piece_bits() const {
    return factor_.alignment == 4 ? 2 : factor_.alignment == 8 ? 3 : 4;
  }
  CUBEDOCK_DEVICE int line_bits() const {
    return (factor_.k_major ? bits_of<Depth * size> : bits_of<Extent * size>)-piece_bits();
  }
  CUBEDOCK_DEVICE int pass_bits() const { return bits_of<mma_units> - line_bits(); }

  CUBEDOCK_DEVICE int line() const { return threadIdx.x >> line_bits(); }
  CUBEDOCK_DEVICE int piece() const { return threadIdx.x - (line() << line_bits()); }
  /// Of this unit's piece, in bytes from its line's first element.
  CUBEDOCK_DEVICE int start() const { return (piece() << piece_bits()) - static_cast<int>(shift_); }

  /// The passes that it takes this unit to get `lines` beyond its first.
  CUBEDOCK_DEVICE int passes_over(int lines) const {
    return (lines + (1 << pass_bits()) - 1) >> pass_bits();
  }

  /// How many of this unit's passes, and of the bytes from its piece on, lie within `k_count`.
  struct Reach {
    int passes, bytes;
  };

  CUBEDOCK_DEVICE Reach reach_within(int k_count) const {
    if (factor_.k_major) return {4 * passes, static_cast<int>(kept(k_count * size - start()))};
    return {static_cast<int>(kept(passes_over(k_count - line()))), 32};
  }

  template <class Function>
  CUBEDOCK_DEVICE void copy(std::uint32_t slot, const Function& copy_piece) const {
    const auto copy_wide = [&](int count, int offset) {
#pragma unroll
      for (int i = 0; i < passes; ++i) {
        if (i >= count) continue;
        copy_piece(i, offset, std::integral_constant<int, 16>{},
                   destination_ + slot + i * destination_step_ + offset,
                   next_ + i * line_step_ + offset);
      }
    };
    const auto copy_narrow = [&](auto width) {
      std::uint32_t destination = destination_ + slot;
      const std::byte* source = next_;
#pragma unroll 4
      for (int i = 0; i < count_; ++i, destination += destination_step_, source += line_step_) {
        copy_piece(i, 0, width, destination, source);
      }
    };
    if (size < 8 && factor_.alignment == 4) return copy_narrow(std::integral_constant<int, 4>{});
    if (factor_.alignment == 8) return copy_narrow(std::integral_constant<int, 8>{});
    copy_wide(count_, 0);
    if (shifts()) copy_wide(second_count_, 16);  // What runs over.
  }

  const Factor& factor_;
  std::uint64_t line_step_, stage_step_;
  const std::byte* next_;
  std::uint32_t shift_, destination_, destination_step_;
  int count_, second_count_;  ///< Of the passes in which this unit copies each piece.
};

}  // namespace cubedock::gpu
