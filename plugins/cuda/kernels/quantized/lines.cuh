// Finding a tile's lines, and reading x.
#pragma once

#include "cuda_hip/kernels/index.cuh"
#include "kernels/quantized/expand.cuh"

#include <bit>

namespace cubedock::gpu::quantized {

struct Line {
  std::uint32_t outer, inner;

  CUBEDOCK_DEVICE std::byte* in(const Array& array, std::uint32_t column = 0) const {
    return array.data + outer * array.outer_stride + inner * array.inner_stride +
           column * array.column_stride;
  }
};

CUBEDOCK_DEVICE Line line_numbered(const Product& product, std::uint32_t number) {
  const std::uint32_t inner = split_off(number, product.inner);
  return {number, inner};
}

CUBEDOCK_DEVICE Line line_of(const Product& product, const Tile& tile, unsigned i) {
  const std::uint32_t* order = product.routes.order;
  return line_numbered(product, order != nullptr ? order[tile.first + i] : tile.first + i);
}

/// Negative where it is out of range.
CUBEDOCK_DEVICE std::int32_t expert_of(const Product& product, Line line) {
  const std::byte* place = line.in(product.experts);
  const std::int64_t id = product.experts.dtype == DType::I64
                              ? *reinterpret_cast<const std::int64_t*>(place)
                              : *reinterpret_cast<const std::int32_t*>(place);
  return id >= 0 && id < product.matrices ? static_cast<std::int32_t>(id) : -1;
}

CUBEDOCK_DEVICE std::uint32_t count_tiles(const Product& product) {
  return product.routes.tile_count != nullptr ? *product.routes.tile_count : product.tile_count;
}

CUBEDOCK_DEVICE Tile tile_numbered(const Product& product, std::uint32_t number) {
  if (product.routes.tiles != nullptr) return product.routes.tiles[number];
  const std::uint32_t inner = split_off(number, product.tiles_per_outer) * product.tile_lines;
  const std::uint32_t lines = product.inner.value;
  return {product.experts.data != nullptr ? expert_of(product, {number, inner})
                                          : static_cast<std::int32_t>(number),
          number * lines + inner, min(product.tile_lines, lines - inner),
          number * ((lines + 7) / 8 * 8) + inner};
}

/// `inner` counts groups, or the rows of plain weights.
CUBEDOCK_DEVICE const std::byte* weights_at(const Product& product, std::int32_t matrix,
                                            std::uint32_t inner) {
  return Line{static_cast<std::uint32_t>(matrix), inner}.in(product.weights);
}

/// Calls `function` with a value of the type, which is f32, f16 or bf16.
CUBEDOCK_DEVICE auto visit_real(DType dtype, const auto& function) {
  if (dtype == DType::F32) return function(f32{});
  return dtype == DType::F16 ? function(f16{}) : function(bf16{});
}

/// 32 bytes of a line of x, as they come from memory: a step, or half a step of f32.
struct InputRun {
  uint4 raw[2];

  /// Null gives zeros.
  CUBEDOCK_DEVICE static InputRun load(const std::byte* place) {
    return place != nullptr ? *reinterpret_cast<const InputRun*>(place) : InputRun{};
  }

  /// Writes its part of the two pieces of 16 bytes that the matrix instruction reads for the step.
  /// `number` counts the runs of the line.
  CUBEDOCK_DEVICE void store(const Product& product, std::uint32_t number, std::byte* first,
                             std::byte* second) const {
    const bool is_plain = product.format == plain_format;
    std::uint32_t words[]{raw[0].x, raw[0].y, raw[0].z, raw[0].w,
                          raw[1].x, raw[1].y, raw[1].z, raw[1].w};
    const auto crossed = [&](int i, bool odd) {
      return __byte_perm(words[2 * i], words[2 * i + 1], odd ? 0x7632 : 0x5410);
    };
    if (product.x.dtype == DType::F32) {
      const float factor = is_plain ? 1 : Expansion<bf16>::x_factor;
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        const float low = __uint_as_float(words[2 * i]), high = __uint_as_float(words[2 * i + 1]);
        words[i] = product.is_f16 ? pack_pair<f16>(low, high)
                                  : pack_pair<bf16>(low * factor, high * factor);
      }
      if (is_plain) {
        *reinterpret_cast<uint4*>(number % 2 == 0 ? first : second) = {words[0], words[1], words[2],
                                                                       words[3]};
      } else {
        reinterpret_cast<uint2*>(first)[number % 2] = {crossed(0, false), crossed(1, false)};
        reinterpret_cast<uint2*>(second)[number % 2] = {crossed(0, true), crossed(1, true)};
      }
      return;
    }
    if (!is_plain && !product.is_f16) {
      constexpr auto factors =
          (std::bit_cast<std::uint32_t>(Expansion<bf16>::x_factor) >> 16) * both_halves;
#pragma unroll
      for (std::uint32_t& word : words) word = Pairs<bf16>::fma(word, factors, negative_zeros);
    }
#pragma unroll
    for (const bool odd : {false, true}) {
      *reinterpret_cast<uint4*>(odd ? second : first) =
          is_plain ? raw[odd]
                   : uint4{crossed(0, odd), crossed(1, odd), crossed(2, odd), crossed(3, odd)};
    }
  }
};

/// Brings a kernel's arguments into the cache together. Each first use would else wait in turn.
template <class Arguments>
CUBEDOCK_DEVICE void fetch_arguments(const Arguments& arguments) {
  std::uint32_t mixed = 0;
#pragma unroll
  for (std::size_t word = 0; word < sizeof arguments / 4; word += 16) {
    mixed ^= reinterpret_cast<const std::uint32_t*>(&arguments)[word];
  }
  // It does no harm, and keeps the loads from being removed.
  if (mixed == 0x9e3779b9) __nanosleep(0);
}

/// A kernel can find its places while the earlier ones still run, unless those write the experts.
/// So it calls the first of these before it does that, and the second before it reads anything
/// else.
CUBEDOCK_DEVICE void wait_for_experts(const Product& product) {
  if (product.experts.data != nullptr) wait_for_earlier_kernels();
}
CUBEDOCK_DEVICE void wait_for_the_rest(const Product& product) {
  if (product.experts.data == nullptr) wait_for_earlier_kernels();
}

}  // namespace cubedock::gpu::quantized
