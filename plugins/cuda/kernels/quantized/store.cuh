// How the sums of a job leave the kernel for many lines. A plane turns them over in shared memory,
// some lines at a time, so that each unit has quads along a line.
#pragma once

#include "kernels/hopper/wgmma.cuh"
#include "kernels/quantized/finish.cuh"
#include "kernels/quantized/jobs.cuh"

namespace cubedock::gpu::quantized {

template <int Lines>
class Store {
 public:
  CUBEDOCK_DEVICE Store(const Product& product, const Job& job, unsigned plane, f32* staged,
                        const hopper::Accumulators<Lines> (&sums)[2])
      : product_(product),
        job_(job),
        tile_(job.tile),
        staged_(staged),
        sums_(sums),
        row_(plane * group_rows + lane_index() % 8 * 4),
        column_(job.first_row + row_) {}

  CUBEDOCK_DEVICE void run() const {
    const bool is_share = job_.slot != nullptr;
    const bool is_simple = product_.has_near_quads && product_.c.data == nullptr &&
                           product_.alpha != 0 && product_.activation == Activation::None &&
                           product_.bias.inner_stride == 0 && tile_.matrix >= 0;
    if (is_share || is_simple) {
      const bool is_done =
          is_share || product_.d.dtype == DType::F32 ? quickly<true>() : quickly<false>();
      if (is_share || __all_sync(~0U, is_done)) return;
    }
    by_the_whole_formula();
  }

 private:
  static constexpr int turns = staged_lines / 4;

  CUBEDOCK_DEVICE void stage(int first) const {
#pragma unroll
    for (int i = 0; i < staged_lines / 4; ++i) {
      const std::uint32_t* words = sums_[i % 2] + first / 2 + i / 2 * 4;
      leave_sums(staged_ + i / 2 * 8 * sum_pitch + i % 2 * 16,
                 {{__uint_as_float(words[0]), __uint_as_float(words[1]), __uint_as_float(words[2]),
                   __uint_as_float(words[3])}},
                 8);
    }
  }

  CUBEDOCK_DEVICE static unsigned line_in(int turn) { return 4 * turn + lane_index() / 8; }
  CUBEDOCK_DEVICE Quad<f32> staged_quad(int turn) const {
    return quad_at(staged_ + line_in(turn) * sum_pitch + lane_index() % 8 * 4);
  }

  /// Into the job's slot, or with only alpha and a bias into D. Returns whether the sums were
  /// finite.
  template <bool IsWide>
  CUBEDOCK_DEVICE bool quickly() const {
    const bool is_share = IsWide && job_.slot != nullptr, is_f16 = product_.d.dtype == DType::F16;
    const std::uint32_t count = column_ < product_.n ? tile_.count : 0;
    const float alpha = is_share ? 1 : product_.alpha;
    std::byte* start =
        is_share ? reinterpret_cast<std::byte*>(job_.slot + row_) : Line{}.in(product_.d, column_);
    std::uint32_t offsets[Lines / 32];  // Of the lines, in 8 bytes.
#pragma unroll
    for (int j = 0; j < Lines / 32; ++j) {
      const unsigned i = min(32 * j + lane_index(), tile_.count - 1);
      offsets[j] = is_share ? i * job_rows / 2
                            : (line_of(product_, tile_, i).in(product_.d) - product_.d.data) / 8;
    }
    Quad<f32> bias{};
    if (!is_share && count != 0 && product_.bias.data != nullptr) {
      bias = load_quad(product_.bias, bias_line(product_, {}, tile_.matrix), column_, 4);
    }
    bool is_finite = true;
#pragma unroll
    for (int first = 0; first < Lines; first += staged_lines) {
      if (first >= tile_.count) break;
      __syncwarp();
      stage(first);
      __syncwarp();
      Quad<f32> quads[turns];
#pragma unroll
      for (int turn = 0; turn < turns; ++turn) quads[turn] = staged_quad(turn);
#pragma unroll
      for (int turn = 0; turn < turns; ++turn) {
        const unsigned i = first + line_in(turn);
        std::byte* place = start + std::uint64_t{__shfl_sync(~0U, offsets[first / 32], i)} * 8;
        Quad<f32> y = bias;
        accumulate(y, quads[turn], alpha);
        is_finite &= are_finite(y) | (i >= count);
        if constexpr (IsWide) {
          if (i < count) store_aligned(reinterpret_cast<f32*>(place), y);
        } else {
          const std::uint32_t words[]{round_pair(is_f16, y[0], y[1]),
                                      round_pair(is_f16, y[2], y[3])};
          if (i < count) store_words(place, words);
        }
      }
    }
    return is_finite;
  }

  CUBEDOCK_DEVICE void by_the_whole_formula() const {
#pragma unroll 1
    for (std::uint32_t first = 0; first < tile_.count; first += staged_lines) {
      __syncwarp();
#pragma unroll
      for (int known = 0; known < Lines; known += staged_lines) {
        if (known == first) stage(known);
      }
      __syncwarp();
#pragma unroll 1
      for (int turn = 0; turn < turns && first + line_in(turn) < tile_.count; ++turn) {
        finish(product_, line_of(product_, tile_, first + line_in(turn)), tile_.matrix, column_,
               staged_quad(turn));
      }
    }
  }

  const Product& product_;
  const Job& job_;
  const Tile& tile_;
  f32* staged_;
  const hopper::Accumulators<Lines> (&sums_)[2];
  std::uint32_t row_, column_;
};

}  // namespace cubedock::gpu::quantized
