// From products to weights. A plane has 16 rows, laid out as the sums of `mma` and `wgmma` are: a
// lane has neighbouring pairs of columns, in two rows that are eight apart.
#pragma once

#include "kernels/attention/job.cuh"

#include <numbers>

namespace cubedock::gpu::attention {

constexpr float log2e = std::numbers::log2e_v<float>;
/// A row's top score is never infinite, so a hidden key weighs 0 even before any other is seen.
constexpr float lowest = std::numeric_limits<float>::lowest();

/// Which of its two rows a lane's value is in, and how far from the column of its first.
CUBEDOCK_DEVICE constexpr int half_of(int index) { return index / 2 % 2; }
CUBEDOCK_DEVICE constexpr int column_of(int index) { return index / 4 * 8 + index % 2; }

CUBEDOCK_DEVICE float power_of_two(float x) {
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}

CUBEDOCK_DEVICE float reciprocal(float x) {
  asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}

CUBEDOCK_DEVICE float weight_of(float score, float top) {
  return power_of_two((score - top) * log2e);
}

/// The card's own tanh has 11 good bits, which a cap of 50 would make too few.
CUBEDOCK_DEVICE float capped(const Arguments& call, float product) {
  const float x = product * call.scale;
  const float if_small = x - x * (x * x * (1.0F / 3));
  const float if_large = 1 - 2 * reciprocal(1 + power_of_two(x * (2 * log2e)));
  return call.softcap * (fabsf(x) < 0.0625F ? if_small : if_large);
}

/// Otherwise it gives zero. That takes no branch, and leaves the element a register of its own.
template <class T>
CUBEDOCK_DEVICE T load_if(bool holds, const T* place) {
  std::uint32_t word;
#define CUBEDOCK_LOAD(type)                                                              \
  asm volatile("{ .reg .pred p; setp.ne.u32 p, %2, 0; mov.b32 %0, 0; @p ld.global." type \
               " %0, [%1]; }"                                                            \
               : "=r"(word)                                                              \
               : "l"(place), "r"(int{holds}))
  if constexpr (sizeof(T) == 1) {
    CUBEDOCK_LOAD("u8");
    return word;
  } else if constexpr (sizeof(T) == 2) {
    CUBEDOCK_LOAD("u16");
    return __builtin_bit_cast(T, static_cast<std::uint16_t>(word));
  } else {
    CUBEDOCK_LOAD("u32");
    return __uint_as_float(word);
  }
#undef CUBEDOCK_LOAD
}

/// Whether `score` would do more than give the scale.
CUBEDOCK_DEVICE bool needs_scoring(const Arguments& call, Step step) {
  return (call.only_scales ? step.bits & (Step::Masked | Step::AtEdge) : 1) != 0;
}

/// Applies the options to the products of the keys from `key` on with the rows from `position` on.
/// Gives the positive factor that is still to be applied, which the exponential does for nothing.
template <int Count>
CUBEDOCK_DEVICE float score(const Arguments& call, const Job& job, Step step, unsigned position,
                            int key, float (&products)[Count]) {
  float factor = call.scale;
  if (!call.only_scales) {
    if (call.softcap != 0) {
#pragma unroll
      for (float& product : products) product = capped(call, product);
    } else {
#pragma unroll
      for (float& product : products) product *= factor;
    }
    factor = 1;
  }
  if (!step.is(Step::Masked | Step::AtEdge)) return factor;

  key += 2 * static_cast<int>(lane_place());
  const Row rows[]{job.row(call, position + lane_group()),
                   job.row(call, position + lane_group() + 8)};
  if (step.is(Step::Masked)) {
    const auto line = [&](const Row& row) { return call.mask.at(row.batch, row.head, row.query); };
    with_elements(line(rows[0]), call.mask.dtype, [&]<class T>(const T* first) {
      const T* const lines[]{first + key, &as<const T>(line(rows[1])) + key};
      const int counts[]{job.has(call, rows[0]) ? call.capacity - key : 0,
                         job.has(call, rows[1]) ? call.capacity - key : 0};
#pragma unroll
      for (int i = 0; i < Count; ++i) {
        const float addend =
            addend_of(load_if(column_of(i) < counts[half_of(i)], lines[half_of(i)] + column_of(i)));
        products[i] = fmaf(addend == hidden ? 0 : products[i], factor, addend);
        // There are too few registers for all the loads at once.
        if (i % 16 == 15) __syncwarp();
      }
    });
    factor = 1;
  }
  if (!step.is(Step::AtEdge)) return factor;
  const KeyRange ranges[]{range_of(call, job.length, rows[0].query),
                          range_of(call, job.length, rows[1].query)};
  const int ends[]{ranges[0].end - key, ranges[1].end - key};
#pragma unroll
  for (int i = 0; i < Count; ++i) {
    if (column_of(i) >= ends[half_of(i)]) products[i] = hidden;
  }
  if (call.behind + 1 < call.capacity) {
    const int begins[]{ranges[0].begin - key, ranges[1].begin - key};
#pragma unroll
    for (int i = 0; i < Count; ++i) {
      if (column_of(i) < begins[half_of(i)]) products[i] = hidden;
    }
  }
  return factor;
}

/// For each of a lane's rows: a step's weights are 2^(score * factor + offset), and the earlier
/// ones shrink by `kept`.
struct Weighing {
  float factors[2], offsets[2], kept[2];
};

/// A score has the weight e^(score - top). A lane has the totals of its own columns' weights.
struct Softmax {
  float tops[2]{lowest, lowest};
  float totals[2]{};

  /// Takes the tops of what `score` left.
  template <int Count>
  CUBEDOCK_DEVICE Weighing raise(float (&scores)[Count], float factor) {
    float highest[4]{scores[0], scores[1], scores[2], scores[3]};
#pragma unroll
    for (int i = 4; i < Count; ++i) highest[i % 4] = fmaxf(highest[i % 4], scores[i]);
    Weighing step;
    float raised[2];
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      float top = fmaxf(highest[2 * half], highest[2 * half + 1]);
      top = fmaxf(top, __shfl_xor_sync(all_lanes, top, 1));
      top = fmaxf(top, __shfl_xor_sync(all_lanes, top, 2));
      raised[half] = fmaxf(tops[half], __fmul_rn(top, factor));
      step.factors[half] = factor * log2e;
      step.offsets[half] = raised[half] * -log2e;
    }
    // The rounding of a large offset would show in the weights, so such a top is taken off first.
    constexpr float large = 1024;
    if (fmaxf(fabsf(raised[0]), fabsf(raised[1])) > large) {
      float factors[]{1, 1}, subtrahends[]{0, 0};
#pragma unroll
      for (int half = 0; half < 2; ++half) {
        if (fabsf(raised[half]) <= large) continue;
        factors[half] = factor;
        subtrahends[half] = raised[half];
        step.factors[half] = log2e;
        step.offsets[half] = 0;
      }
#pragma unroll
      for (int i = 0; i < Count; ++i) {
        scores[i] = __fmul_rn(scores[i], factors[half_of(i)]) - subtrahends[half_of(i)];
      }
    }
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      step.kept[half] = weight_of(std::exchange(tops[half], raised[half]), raised[half]);
      totals[half] *= step.kept[half];
    }
    return step;
  }

  /// Turns the scores from `First` up to `End` into weights.
  template <int First, int End>
  CUBEDOCK_DEVICE void weigh(float* scores, const Weighing& step) {
#pragma unroll
    for (int i = First; i < End; ++i) {
      scores[i] = power_of_two(fmaf(scores[i], step.factors[half_of(i)], step.offsets[half_of(i)]));
      totals[half_of(i)] += scores[i];
    }
  }
};

template <int Count>
CUBEDOCK_DEVICE void shrink(float (&sums)[Count], const Weighing& step) {
#pragma unroll
  for (int i = 0; i < Count; ++i) sums[i] *= step.kept[half_of(i)];
}

/// Four words in a row are then the left operand for 16 keys.
template <class T, int Count>
CUBEDOCK_DEVICE void round_weights(std::uint32_t (&words)[Count / 2],
                                   const float (&weights)[Count]) {
#pragma unroll
  for (int i = 0; i < Count; i += 2) words[i / 2] = pack_pair<T>(weights[i], weights[i + 1]);
}

}  // namespace cubedock::gpu::attention
