// Copies operands that the copy engine cannot address, or `wgmma` cannot read, into aligned rows.
#include "kernels/hopper/barrier.cuh"

#include <cuda_bf16.h>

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
  std::uint32_t words[5];
#pragma unroll
  for (unsigned i = 0; i < 5; ++i) words[i] = 4 * i < skipped + size ? __ldca(first + i) : 0;
  const auto word = [&](int i) { return __funnelshift_r(words[i], words[i + 1], 8 * skipped); };
  return {word(0), word(1), word(2), word(3)};
}

template <class Element>
__device__ uint4 load_strided(const Element* first, std::uint64_t stride, unsigned count) {
  constexpr unsigned per_word = 4 / sizeof(Element);
  std::uint32_t words[4]{};
#pragma unroll
  for (unsigned i = 0; i < 4 * per_word; ++i) {
    const std::uint32_t element = i < count ? __ldca(first + i * stride) : 0;
    words[i / per_word] |= element << i % per_word * 8 * sizeof(Element);
  }
  return {words[0], words[1], words[2], words[3]};
}

/// The 16 bytes that start at a column. What they hold past the row's end is arbitrary.
template <class Element>
__device__ uint4 load_chunk(const Repacking& operand, Chunk chunk, std::uint32_t column) {
  if (chunk.row >= operand.rows || column >= operand.columns) return {};
  const View& source = operand.source;
  const Element* first =
      reinterpret_cast<const Element*>(source.data) + source.index(chunk.batch, chunk.row, column);
  const unsigned count = min(operand.columns - column, unsigned{chunk_size / sizeof(Element)});
  return source.column_stride == 1
             ? load_unaligned(reinterpret_cast<const std::byte*>(first), count * sizeof(Element))
             : load_strided(first, source.column_stride, count);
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
  wait_for_earlier_kernels();
  let_next_kernel_start();
  body(arguments.operands[is_second ? 1 : 0], blockIdx.x - (is_second ? first_cubes : 0));
}

template <class Element>
__device__ void repack(const Repacking& operand, std::uint32_t cube) {
  uint4 loaded[chunks_per_unit];
#pragma unroll
  for (unsigned turn = 0; turn < chunks_per_unit; ++turn) {
    const Chunk chunk = find_chunk(operand, cube, turn);
    loaded[turn] = load_chunk<Element>(operand, chunk, chunk.index * (chunk_size / sizeof(Element)));
  }
#pragma unroll
  for (unsigned turn = 0; turn < chunks_per_unit; ++turn) {
    const Chunk chunk = find_chunk(operand, cube, turn);
    if (chunk.row < operand.rows && chunk.index < operand.pitch) {
      __stwb(row_of(operand, chunk) + chunk.index, loaded[turn]);
    }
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
    const uint4 low = load_chunk<std::uint32_t>(operand, chunk, 8 * chunk.index);
    const uint4 high = load_chunk<std::uint32_t>(operand, chunk, 8 * chunk.index + 4);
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

#define CUBEDOCK_REPACK_KERNEL(name, body)                           \
  extern "C" __global__ void __launch_bounds__(helper_cube_size)     \
      name(const __grid_constant__ RepackArguments arguments) {      \
    with_operand(arguments, [](const Repacking& operand, std::uint32_t cube) { body(operand, cube); }); \
  }

CUBEDOCK_REPACK_KERNEL(repack_1, repack<std::uint8_t>)
CUBEDOCK_REPACK_KERNEL(repack_2, repack<std::uint16_t>)
CUBEDOCK_REPACK_KERNEL(repack_4, repack<std::uint32_t>)
CUBEDOCK_REPACK_KERNEL(repack_terms, repack_split)

}  // namespace cubedock::gpu::hopper
