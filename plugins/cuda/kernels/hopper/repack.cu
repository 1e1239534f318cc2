// Copies operands that the copy engine cannot address, or a kernel cannot read, into aligned rows.
#include "kernels/hopper/copy.cuh"

#include <cuda_bf16.h>

#include <type_traits>

namespace cubedock::gpu::hopper {
namespace {

/// Up to 16 bytes of one row of the destination.
struct Chunk {
  std::uint32_t batch, row, index;
};

/// A unit's `turn`th chunk of its cube's patch.
__device__ Chunk find_chunk(const Repacking& operand, std::uint32_t cube, unsigned turn) {
  const std::uint32_t across = operand.patches_across.take_from(cube);
  const std::uint32_t down = operand.patches_down.take_from(cube);
  const unsigned place = turn * helper_cube_size + threadIdx.x;
  const unsigned patch_rows = helper_cube_size * chunks_per_unit >> operand.patch_width;
  return {cube, down * patch_rows + (place >> operand.patch_width),
          (across << operand.patch_width) + (place & ((1U << operand.patch_width) - 1))};
}

/// Reads the aligned words that hold the first `size` bytes at `address`, and no others.
__device__ uint4 load_unaligned(const std::byte* address, unsigned size) {
  const unsigned skipped = reinterpret_cast<std::uintptr_t>(address) % 4;
  const auto* first = reinterpret_cast<const std::uint32_t*>(address - skipped);
  const unsigned end = size != 0 ? skipped + size : 0;
  std::uint32_t words[5];
#pragma unroll
  for (unsigned i = 0; i < 5; ++i) words[i] = 4 * i < end ? __ldca(first + i) : 0;
  return chunk_within(words, skipped);
}

template <class Element>
__device__ uint4 load_strided(const Element* first, std::uint64_t stride, unsigned count) {
  using Word = std::conditional_t<sizeof(Element) == 8, std::uint64_t, std::uint32_t>;
  constexpr unsigned per_word = sizeof(Word) / sizeof(Element);
  struct {
    Word words[chunk_size / sizeof(Word)];
  } chunk{};
#pragma unroll
  for (unsigned i = 0; i < chunk_size / sizeof(Element); ++i) {
    const Word element = i < count ? __ldca(first + i * stride) : 0;
    chunk.words[i / per_word] |= element << i % per_word * 8 * sizeof(Element);
  }
  return __builtin_bit_cast(uint4, chunk);
}

/// Up to 16 bytes of elements in one row of the source.
template <class Element>
struct Run {
  const Element* first;
  unsigned count;  ///< Zero outside the operand.

  __device__ static Run at(const Repacking& operand, Chunk chunk, std::uint32_t column) {
    const View& source = operand.source;
    const bool inside = chunk.row < operand.rows && column < operand.columns;
    return {reinterpret_cast<const Element*>(source.data) +
                source.index(chunk.batch, chunk.row, column),
            inside ? min(operand.columns - column, unsigned{chunk_size / sizeof(Element)}) : 0};
  }
};

/// Waits for earlier kernels, then asks for all runs at once. What follows a short run is
/// arbitrary, but for 32-bit elements, where it is zero.
template <class Element, int Count>
__device__ void load_runs(uint4 (&loaded)[Count], const Run<Element> (&runs)[Count],
                          std::uint64_t stride) {
#pragma unroll
  for (const Run<Element>& run : runs) {
    if (run.count != 0) prefetch_line(run.first);
  }
  wait_for_earlier_kernels();
  let_next_kernel_start();
  if (stride == 1) {
#pragma unroll
    for (int i = 0; i < Count; ++i) {
      loaded[i] = load_unaligned(reinterpret_cast<const std::byte*>(runs[i].first),
                                 runs[i].count * sizeof(Element));
    }
  } else {
#pragma unroll
    for (int i = 0; i < Count; ++i) loaded[i] = load_strided(runs[i].first, stride, runs[i].count);
  }
}

__device__ uint4* row_of(const Repacking& operand, Chunk chunk) {
  return reinterpret_cast<uint4*>(operand.destination) +
         (std::uint64_t{chunk.batch} * operand.rows + chunk.row) * operand.pitch;
}

/// Calls `body` with the operand that this cube works on, and the cube's index within it.
template <class Body>
__device__ void with_operand(const RepackArguments& arguments, const Body& body) {
  const std::uint32_t first_cubes = arguments.operands[0].cubes;
  const bool is_second = blockIdx.x >= first_cubes;
  body(arguments.operands[is_second ? 1 : 0], blockIdx.x - (is_second ? first_cubes : 0));
}

template <class Element>
__device__ void repack(const Repacking& operand, std::uint32_t cube) {
  Run<Element> runs[chunks_per_unit];
  uint4* targets[chunks_per_unit];
#pragma unroll
  for (unsigned turn = 0; turn < chunks_per_unit; ++turn) {
    const Chunk chunk = find_chunk(operand, cube, turn);
    runs[turn] = Run<Element>::at(operand, chunk, chunk.index * (chunk_size / sizeof(Element)));
    targets[turn] = row_of(operand, chunk) + chunk.index;
  }
  uint4 loaded[chunks_per_unit];
  load_runs(loaded, runs, operand.source.column_stride);
#pragma unroll
  for (unsigned turn = 0; turn < chunks_per_unit; ++turn) {
    if (runs[turn].count != 0) __stwb(targets[turn], loaded[turn]);
  }
}

/// Three bf16 values that add up to x, the largest first.
__device__ void split(float x, std::uint16_t (&terms)[split_terms]) {
  if (!isfinite(x)) {
    // The last term meets only the other operand's first, so no zero of a small term makes a NaN.
    terms[0] = __bfloat16_as_ushort(__float2bfloat16_rn(copysignf(1, x)));
    terms[1] = 0;
    terms[2] = __bfloat16_as_ushort(__float2bfloat16_rn(x));
    return;
  }
  constexpr float largest = 0x1.fep127F;
#pragma unroll
  for (std::uint16_t& term : terms) {
    const __nv_bfloat16 rounded = __float2bfloat16_rn(fminf(fmaxf(x, -largest), largest));
    term = __bfloat16_as_ushort(rounded);
    x -= __bfloat162float(rounded);
  }
}

/// Each line of a row becomes three lines, one for each term. Whole lines are multiplied, so the
/// last is filled with zeros.
__device__ void repack_split(const Repacking& operand, std::uint32_t cube) {
  constexpr unsigned chunks_per_line = line_size / chunk_size;
#pragma unroll 2
  for (unsigned turn = 0; turn < chunks_per_unit; ++turn) {
    const Chunk chunk = find_chunk(operand, cube, turn);
    if (chunk.row >= operand.rows || chunk.index * split_terms >= operand.pitch) continue;
    uint4 loaded[2];
    load_runs(loaded,
              {Run<std::uint32_t>::at(operand, chunk, 8 * chunk.index),
               Run<std::uint32_t>::at(operand, chunk, 8 * chunk.index + 4)},
              operand.source.column_stride);
    const auto [low, high] = loaded;
    const std::uint32_t values[]{low.x, low.y, low.z, low.w, high.x, high.y, high.z, high.w};

    std::uint32_t words[split_terms][4]{};
#pragma unroll
    for (unsigned i = 0; i < 8; ++i) {
      std::uint16_t terms[split_terms];
      split(__uint_as_float(values[i]), terms);
#pragma unroll
      for (unsigned t = 0; t < split_terms; ++t) words[t][i / 2] |= terms[t] << i % 2 * 16;
    }
    uint4* target = row_of(operand, chunk) + chunk.index % chunks_per_line +
                    chunk.index / chunks_per_line * chunks_per_line * split_terms;
#pragma unroll
    for (unsigned t = 0; t < split_terms; ++t) {
      __stwb(target + t * chunks_per_line, {words[t][0], words[t][1], words[t][2], words[t][3]});
    }
  }
}

}  // namespace

#define CUBEDOCK_REPACK_KERNEL(name, body)                                                   \
  extern "C" __global__ void __launch_bounds__(helper_cube_size)                             \
      name(const __grid_constant__ RepackArguments arguments) {                              \
    with_operand(arguments,                                                                  \
                 [](const Repacking& operand, std::uint32_t cube) { body(operand, cube); }); \
  }

CUBEDOCK_REPACK_KERNEL(repack_1, repack<std::uint8_t>)
CUBEDOCK_REPACK_KERNEL(repack_2, repack<std::uint16_t>)
CUBEDOCK_REPACK_KERNEL(repack_4, repack<std::uint32_t>)
CUBEDOCK_REPACK_KERNEL(repack_8, repack<std::uint64_t>)
CUBEDOCK_REPACK_KERNEL(repack_terms, repack_split)

}  // namespace cubedock::gpu::hopper
