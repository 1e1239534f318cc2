// Reading the operands, whose types are known only as the kernel runs.
#pragma once

#include "cuda_hip/kernels/index.cuh"
#include "kernels/attention/arguments.hpp"
#include "kernels/mma_instructions.cuh"

#include <limits>

namespace cubedock::gpu::attention {

constexpr unsigned all_lanes = ~0U;
/// The score of a key that is not seen.
constexpr float hidden = -std::numeric_limits<float>::infinity();

/// A block of Q8_0 is an f16 scale, and then a byte for each value.
constexpr int block_length = 32, block_size = 34;

template <class T>
CUBEDOCK_DEVICE T& as(std::byte* place) {
  return *reinterpret_cast<T*>(place);
}

CUBEDOCK_DEVICE unsigned quotient(unsigned number, const SmallDivisor& divisor) {
  split_off(number, divisor);
  return number;
}

/// Of a length or a page.
CUBEDOCK_DEVICE std::int64_t read_integer(std::byte* place, DType dtype) {
  if (dtype == DType::I64) return as<std::int64_t>(place);
  return dtype == DType::I32 ? std::int64_t{as<i32>(place)} : as<std::uint32_t>(place);
}

/// What an element of a mask adds to a score.
template <class T>
CUBEDOCK_DEVICE float addend_of(T element) {
  if constexpr (std::is_same_v<T, std::uint8_t>) {
    return element != 0 ? 0 : hidden;
  } else {
    return widen(element);
  }
}

/// Calls `visit` with a pointer of the line's own type.
template <class Visit>
CUBEDOCK_DEVICE void with_elements(std::byte* line, DType dtype, const Visit& visit) {
  if (dtype == DType::F16) return visit(&as<const f16>(line));
  if (dtype == DType::BF16) return visit(&as<const bf16>(line));
  if (dtype == DType::F32) return visit(&as<const f32>(line));
  visit(&as<const std::uint8_t>(line));
}

CUBEDOCK_DEVICE float read_addend(std::byte* line, DType dtype, int index) {
  float addend;
  with_elements(line, dtype, [&](const auto* elements) { addend = addend_of(elements[index]); });
  return addend;
}

CUBEDOCK_DEVICE int length_of(const Arguments& call, unsigned batch) {
  if (call.lengths.data == nullptr) return call.capacity;
  const std::int64_t length = read_integer(call.lengths.at(batch, 0, 0), call.lengths.dtype);
  return length < 0 ? 0 : length < call.capacity ? static_cast<int>(length) : call.capacity;
}

/// Where in k and v a key lies. Without a table, a page is a sequence.
struct Slot {
  static constexpr int no_page = -1;
  int page;
  unsigned position;
};

/// A key past the length has no page.
CUBEDOCK_DEVICE Slot find_slot(const Arguments& call, unsigned batch, int length, int key) {
  if (key >= length) return {Slot::no_page, 0};
  if (call.table.data == nullptr) return {static_cast<int>(batch), static_cast<unsigned>(key)};
  unsigned number = key;
  const unsigned position = split_off(number, call.page_size);
  const std::uint64_t page = read_integer(call.table.at(batch, 0, number), call.table.dtype);
  return {page < call.pages ? static_cast<int>(page) : Slot::no_page, position};
}

/// Null for a key that holds zeros.
CUBEDOCK_DEVICE std::byte* line_in(const Lines& cache, Slot slot, unsigned head) {
  return slot.page == Slot::no_page ? nullptr : cache.at(slot.page, head, slot.position);
}

struct Chunk {
  float values[chunk_length];
};

/// For the paths that are not hot. A null line holds zeros.
CUBEDOCK_DEVICE Chunk read_chunk(std::byte* line, DType dtype, int column) {
  Chunk chunk{};
  if (line == nullptr) return chunk;
  const auto take = [&]<class T>(const T* elements) {
    struct alignas(sizeof(T) == 1 ? 2 : 16) Packed {
      T elements[chunk_length];
    } const packed = *reinterpret_cast<const Packed*>(elements);
#pragma unroll
    for (int i = 0; i < chunk_length; ++i) chunk.values[i] = widen(packed.elements[i]);
  };
  if (dtype == DType::F16) {
    take(&as<const f16>(line) + column);
  } else if (dtype == DType::BF16) {
    take(&as<const bf16>(line) + column);
  } else if (dtype == DType::F32) {
    take(&as<const f32>(line) + column);
  } else {
    std::byte* const block = line + column / block_length * block_size;
    take(&as<const i8>(block + sizeof(f16)) + column % block_length);
#pragma unroll
    for (float& value : chunk.values) value *= widen(as<f16>(block));
  }
  return chunk;
}

/// Rounds four neighbours to the line's type.
CUBEDOCK_DEVICE void write_quad(std::byte* line, DType dtype, int column, const float* values) {
  if (dtype == DType::F32) {
    as<float4>(line + 4 * column) = {values[0], values[1], values[2], values[3]};
    return;
  }
  const auto pair = [&](int i) {
    return dtype == DType::F16 ? pack_pair<f16>(values[i], values[i + 1])
                               : pack_pair<bf16>(values[i], values[i + 1]);
  };
  as<uint2>(line + 2 * column) = {pair(0), pair(2)};
}

}  // namespace cubedock::gpu::attention
