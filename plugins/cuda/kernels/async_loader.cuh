// Fills an operand's stages with cp.async, at any alignment.
//
// cp.async needs aligned addresses. A line of 16-bit or 32-bit elements that starts between them is
// copied from the aligned address before it, running over into the stage's padding, and is shifted
// into place once it has landed. So unaligned operands keep 16-byte reads and a deep pipeline.
#pragma once

#include "cuda_hip/kernels/tile.cuh"
#include "kernels/mma_instructions.cuh"
#include "kernels/mma_shapes.hpp"

namespace cubedock::gpu {

template <int Size>
CUBEDOCK_DEVICE void copy_async(std::uint32_t shared, const std::byte* global) {
  if constexpr (Size == 16) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(shared), "l"(global));
  } else {
    asm volatile("cp.async.ca.shared.global [%0], [%1], 8;" ::"r"(shared), "l"(global));
  }
}

/// Copies the first `count` of `Size` bytes, and zeroes the rest.
template <int Size>
CUBEDOCK_DEVICE void copy_async(std::uint32_t shared, const std::byte* global, int count) {
  count = min(max(count, 0), Size);
  if constexpr (Size == 16) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(shared), "l"(global),
                 "r"(count));
  } else {
    asm volatile("cp.async.ca.shared.global [%0], [%1], 8, %2;" ::"r"(shared), "l"(global),
                 "r"(count));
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

/// A unit copies the same 16-byte chunk of every few lines. These lie a multiple of 16 bytes apart,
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
        line_step_(size * lines_per_pass() * factor.line_stride),
        stage_step_(size * Depth * factor.k_stride) {
    next_ = reinterpret_cast<const std::byte*>(
        element_at<Input>(factor, tile.origin.batch, x, tile.k_begin) +
        line() * factor.line_stride);
    shift_ = shifts ? kept(reinterpret_cast<std::uintptr_t>(next_) % 16) : 0;
    next_ += start();
    destination_ = kept(stage + line() * by_layout(pitch) + 16 * chunk());
    destination_step_ =
        kept(by_layout([](int chunks) { return mma_units / chunks * pitch(chunks); }));

    const int bytes = (factor.k_major ? Depth : extent) * size - start();
    const int lines = (factor.k_major ? extent : Depth) - line();
    const int count = passes_over(lines);
    const bool is_last = chunk() == by_layout([](int chunks) { return chunks - 1; });
    count_ = kept(bytes > 0 ? count : 0);
    second_count_ = kept(bytes > (shifts ? 16 : 8) && (!shifts || is_last) ? count : 0);
  }

  /// Asks the last-level cache for the first `k_count` positions. This is safe while an earlier
  /// kernel may still write them, since that cache is coherent.
  CUBEDOCK_DEVICE void prefetch(int k_count) const {
    const std::byte* source = next_;
#pragma unroll 1
    for (; k_count > 0; k_count -= Depth, source += stage_step_) {
      const Reach reach = reach_within(k_count);
      const int count = reach.bytes > 0 ? min(count_, reach.passes) : 0;
#pragma unroll
      for (int i = 0; i < passes; ++i) {
        if (i < count) asm volatile("prefetch.global.L2 [%0];" ::"l"(source + i * line_step_));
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
    if (!shifts || factor_.alignment >= 16) return;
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
  static constexpr bool shifts = size < 8;
  static constexpr int passes = Extent * Depth * size / (16 * mma_units);
  static_assert(passes * 16 * mma_units == Extent * Depth * size);
  static_assert(!shifts || std::max(Extent, Depth) * size <= 512,
                "8 lines a pass, each in one plane");

  static constexpr int pitch(int chunks) { return line_pitch(16 * chunks / size, size); }

  /// `function` of the number of chunks in a line, which is a constant on either branch.
  template <class Function>
  CUBEDOCK_DEVICE int by_layout(const Function& function) const {
    return factor_.k_major ? function(Depth * size / 16) : function(Extent * size / 16);
  }

  CUBEDOCK_DEVICE int lines_per_pass() const {
    return by_layout([](int chunks) { return mma_units / chunks; });
  }
  CUBEDOCK_DEVICE int line() const {
    return by_layout([](int chunks) { return threadIdx.x / chunks; });
  }
  CUBEDOCK_DEVICE int chunk() const {
    return by_layout([](int chunks) { return threadIdx.x % chunks; });
  }
  /// Of this unit's chunk, in bytes from its line's first element.
  CUBEDOCK_DEVICE int start() const { return 16 * chunk() - static_cast<int>(shift_); }

  /// The passes that it takes this unit to get `lines` beyond its first.
  CUBEDOCK_DEVICE int passes_over(int lines) const {
    return by_layout(
        [&](unsigned chunks) { return (lines + mma_units / chunks - 1) / (mma_units / chunks); });
  }

  /// How many of this unit's passes, and of the bytes from its chunk on, lie within `k_count`.
  struct Reach {
    int passes, bytes;
  };

  CUBEDOCK_DEVICE Reach reach_within(int k_count) const {
    if (factor_.k_major) return {passes, static_cast<int>(kept(k_count * size - start()))};
    return {static_cast<int>(kept(passes_over(k_count - line()))), 32};
  }

  /// An unaligned operand takes a second piece: what runs over, or the other f64 of the chunk.
  template <class Function>
  CUBEDOCK_DEVICE void copy(std::uint32_t slot, const Function& copy_piece) const {
    const auto copy_pieces = [&](int count, int offset, auto width) {
#pragma unroll
      for (int i = 0; i < passes; ++i) {
        if (i >= count) continue;
        copy_piece(i, offset, width, destination_ + slot + i * destination_step_ + offset,
                   next_ + i * line_step_ + offset);
      }
    };
    constexpr std::integral_constant<int, 16> whole;
    constexpr std::integral_constant<int, shifts ? 16 : 8> piece;
    const bool aligned = factor_.alignment >= 16;
    if (shifts || aligned) {
      copy_pieces(count_, 0, whole);
    } else {
      copy_pieces(count_, 0, piece);
    }
    if (!aligned) copy_pieces(second_count_, piece, piece);
  }

  const Factor& factor_;
  std::uint64_t line_step_, stage_step_;
  const std::byte* next_;
  std::uint32_t shift_, destination_, destination_step_;
  int count_, second_count_;  ///< Of the passes in which this unit copies each piece.
};

}  // namespace cubedock::gpu
