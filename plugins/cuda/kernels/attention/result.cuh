// From a plane's sums to the result, or to a part's.
#pragma once

#include "kernels/attention/softmax.cuh"

namespace cubedock::gpu::attention {

/// The sum over the lanes whose positions differ only in the bits from `first` up to `end`.
CUBEDOCK_DEVICE float sum_of_lanes(float x, unsigned first, unsigned end) {
  for (unsigned bit = first; bit < end; bit *= 2) x += __shfl_xor_sync(all_lanes, x, bit);
  return x;
}

CUBEDOCK_DEVICE float top_of_lanes(float x, unsigned first) {
#pragma unroll 1
  for (unsigned bit = first; bit < 32; bit *= 2) x = fmaxf(x, __shfl_xor_sync(all_lanes, x, bit));
  return x;
}

/// What turns the sums of a row that has had all its keys into its result.
CUBEDOCK_DEVICE float final_factor(const Arguments& call, unsigned head, float top, float total) {
  float factor = reciprocal(total);
  if (call.sinks.data != nullptr) {
    const float sink = read_addend(call.sinks.at(0, head, 0), call.sinks.dtype, 0);
    const float raised = fmaxf(top, sink), kept = weight_of(top, raised);
    factor = kept * reciprocal(total * kept + weight_of(sink, raised));
  }
  return total == 0 ? 0 : factor;
}

/// The matrix units multiply the value of a hidden key by 0, which gives NaN unless it is finite.
/// The plane then works out some columns of a row again, slowly, from the keys that it sees alone.
CUBEDOCK_DEVICE void repair(const Arguments& call, const Row& row, int first, int end) {
  const int length = length_of(call, row.batch);
  const int own_column = first + chunk_length * static_cast<int>(lane_index());
  const bool has_columns = own_column < min(end, call.value_size);
  const unsigned kv_head = quotient(row.head, call.group);
  const KeyRange range = range_of(call, length, row.query);
  float top = lowest, total = 0;
  Chunk sums{};
#pragma unroll 1
  for (int start = range.begin; start < range.end; start += 32) {
    const int key = start + static_cast<int>(lane_index());
    float score = key < range.end ? 0 : hidden;
    if (score != hidden && call.mask.data != nullptr) {
      score = read_addend(call.mask.at(row.batch, row.head, row.query), call.mask.dtype, key);
    }
    const unsigned seen = __ballot_sync(all_lanes, score != hidden);
    const Slot slot = find_slot(call, row.batch, length, key);
    if (score != hidden) {
      float product = 0;
#pragma unroll 1
      for (int column = 0; column < call.head_size; column += chunk_length) {
        const Chunk q = read_chunk(call.q.at(row.batch, row.head, row.query), call.q.dtype, column);
        const Chunk k = read_chunk(line_in(call.k, slot, kv_head), call.k.dtype, column);
#pragma unroll
        for (int i = 0; i < chunk_length; ++i) product += q.values[i] * k.values[i];
      }
      score += call.softcap != 0 ? capped(call, product) : product * call.scale;
    }
    const float raised = top_of_lanes(fmaxf(top, score), 1), kept = weight_of(top, raised);
    const float weight = weight_of(score, top = raised);
    total = total * kept + weight;
#pragma unroll
    for (float& sum : sums.values) sum *= kept;
#pragma unroll 1
    for (unsigned left = seen; left != 0; left &= left - 1) {
      const int lane = __ffs(left) - 1;
      const Slot its{__shfl_sync(all_lanes, slot.page, lane),
                     __shfl_sync(all_lanes, slot.position, lane)};
      const float its_weight = __shfl_sync(all_lanes, weight, lane);
      const Chunk v = read_chunk(has_columns ? line_in(call.v, its, kv_head) : nullptr,
                                 call.v.dtype, own_column);
#pragma unroll
      for (int i = 0; i < chunk_length; ++i) sums.values[i] += its_weight * v.values[i];
    }
  }
  const float factor = final_factor(call, row.head, top, sum_of_lanes(total, 1, 32));
  __syncwarp();
  if (!has_columns) return;
#pragma unroll
  for (float& sum : sums.values) sum *= factor;
  std::byte* const line = call.y.at(row.batch, row.head, row.query);
  write_quad(line, call.y.dtype, own_column, sums.values);
  write_quad(line, call.y.dtype, own_column + 4, sums.values + 4);
}

/// Lanes that differ in `bit` trade words, so that the lower has both a's, and the higher both b's.
CUBEDOCK_DEVICE void trade(std::uint32_t& a, std::uint32_t& b, unsigned bit) {
  const bool is_high = (lane_index() & bit) != 0;
  const std::uint32_t traded = __shfl_xor_sync(all_lanes, is_high ? a : b, bit);
  a = is_high ? traded : a;
  b = is_high ? b : traded;
}

/// Where one of a lane's two rows goes. A null line takes nothing.
struct Destination {
  std::byte* line;
  float factor;
};

/// Writes a plane's sums as f32 or in 16 bits. The four lanes of a row first trade words, so that
/// each stores 16 bytes at a time.
template <class T, int Count>
CUBEDOCK_DEVICE void write_sums(const Arguments& call, const float (&sums)[Count],
                                const Destination (&destinations)[2]) {
  constexpr int run = 16 / sizeof(T);
  const unsigned place = lane_place();
  const int own = sizeof(T) == 2 ? 8 * place : 8 * (place % 2) + 4 * (place / 2);
#pragma unroll
  for (int first = 0; first < Count; first += 2 * run) {
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const auto [line, factor] = destinations[half];
      const auto at = [&](int pair, int i) {
        return sums[first + 2 * half + 4 * pair + i] * factor;
      };
      std::uint32_t words[4];
      if constexpr (sizeof(T) == 2) {
#pragma unroll
        for (int i = 0; i < 4; ++i) words[i] = pack_pair<T>(at(i, 0), at(i, 1));
        trade(words[0], words[1], 1);
        trade(words[2], words[3], 1);
      } else {
#pragma unroll
        for (int i = 0; i < 4; ++i) words[i] = __float_as_uint(at(i / 2, i % 2));
      }
      trade(words[0], words[2], sizeof(T) == 2 ? 2 : 1);
      trade(words[1], words[3], sizeof(T) == 2 ? 2 : 1);
      if (column_of(first) < (line != nullptr ? call.value_size - own : 0)) {
        as<uint4>(line + sizeof(T) * (own + column_of(first))) = {words[0], words[1], words[2],
                                                                  words[3]};
      }
    }
  }
}

/// Ends a part's result for a row.
CUBEDOCK_DEVICE void write_softmax(const Arguments& call, std::byte* line, float top, float total) {
  as<float2>(line + sizeof(float) * call.value_size) = {top, total};
}

CUBEDOCK_DEVICE std::byte* stored_part(const Arguments& call, const Row& row, unsigned part) {
  return call.parts.at(row.batch, row.head, row.query) +
         part * part_pitch(call.value_size) * sizeof(float);
}

/// One of a lane's two rows, as a part's result.
template <int Count>
CUBEDOCK_DEVICE void write_part(const Arguments& call, std::byte* line, bool exists,
                                const float (&sums)[Count], const Softmax& softmax, int half) {
  const float total = sum_of_lanes(softmax.totals[half], 1, 4);
  if (!exists) return;
#pragma unroll
  for (int i = 2 * half; i < Count; i += 4) {
    if (column_of(i) >= call.value_size) continue;
    (&as<float2>(line))[column_of(i) / 2 + lane_place()] = {sums[i], sums[i + 1]};
  }
  if (lane_place() == 0) write_softmax(call, line, softmax.tops[half], total);
}

/// For the 16 rows from `position` on, once they have had all the keys of their job.
template <int Count>
CUBEDOCK_DEVICE void write_rows(const Arguments& call, const Job& job, unsigned position,
                                const float (&sums)[Count], const Softmax& softmax) {
  if (call.stored_parts != 1) {
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const Row row = job.row(call, position + lane_group() + 8 * half);
      write_part(call, stored_part(call, row, job.part), job.has(call, row), sums, softmax, half);
    }
    return;
  }
  if (!job.has(call, job.row(call, position))) return;
  Destination destinations[2];
  float totals[2];
#pragma unroll
  for (int half = 0; half < 2; ++half) {
    const Row row = job.row(call, position + lane_group() + 8 * half);
    totals[half] = sum_of_lanes(softmax.totals[half], 1, 4);
    destinations[half] = {job.has(call, row) ? call.y.at(row.batch, row.head, row.query) : nullptr,
                          final_factor(call, row.head, softmax.tops[half], totals[half])};
  }
  if (call.y.dtype == DType::F32) write_sums<f32>(call, sums, destinations);
  if (call.y.dtype == DType::F16) write_sums<f16>(call, sums, destinations);
  if (call.y.dtype == DType::BF16) write_sums<bf16>(call, sums, destinations);
  if (!call.hides_keys) return;

  // A value that is not finite reaches all the plane's rows, so half of them will tell.
  float checks[4]{};
#pragma unroll
  for (int i = 0; i < Count; ++i) {
    if (half_of(i) == 0) checks[i / 4 % 2 * 2 + i % 2] += sums[i];
  }
  const bool is_finite = isfinite((checks[0] + checks[1]) + (checks[2] + checks[3]));
  if (!__any_sync(all_lanes, destinations[0].line != nullptr && !is_finite)) return;
#pragma unroll 1
  for (unsigned i = 0; i < 16; ++i) {
    const Row row = job.row(call, position + i);
    const float total = __shfl_sync(all_lanes, i < 8 ? totals[0] : totals[1], i % 8 * 4);
    if (job.has(call, row) && !isnan(total)) repair(call, row, 0, call.value_size);
  }
}

}  // namespace cubedock::gpu::attention
