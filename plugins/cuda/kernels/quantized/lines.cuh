// Finding a tile's lines, and reading x.
#pragma once

#include "cuda_hip/kernels/index.cuh"
#include "kernels/quantized/expand.cuh"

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

/// One step of a line of x, as it comes from memory.
template <class Input>
struct alignas(16) InputStep {
  PackedQuad<Input> quads[4];

  /// Zeros past k.
  CUBEDOCK_DEVICE static InputStep load(const Product& product, Line line, std::uint32_t step) {
    struct Pieces {
      uint4 pieces[sizeof(Input)];
    } loaded{};
    if (step * step_depth < product.k) {
      loaded = reinterpret_cast<const Pieces*>(line.in(product.x))[step];
    }
    return __builtin_bit_cast(InputStep, loaded);
  }

  /// Gives the two pieces of 16 bytes that the matrix instruction is to read.
  CUBEDOCK_DEVICE void convert(const Product& product, uint4 (&pieces)[2]) const {
    const bool is_plain = product.format == plain_format;
    const float factor = is_plain ? 1 : Expansion<bf16>::x_factor;
    std::uint32_t words[8];
    const auto pack = [&](const auto& pair) {
#pragma unroll
      for (int i = 0; i < 8; ++i) {
        words[i] = pair(widen(quads[i / 2][i % 2 * 2]), widen(quads[i / 2][i % 2 * 2 + 1]));
      }
    };
    if (std::is_same_v<Input, f16> || (std::is_same_v<Input, f32> && product.is_f16)) {
      pack([](float low, float high) { return pack_pair<f16>(low, high); });
    } else {
      pack([&](float low, float high) { return pack_pair<bf16>(low * factor, high * factor); });
    }
#pragma unroll
    for (int odd = 0; odd < 2; ++odd) {
      const auto word = [&](int i) {
        return is_plain ? words[4 * odd + i]
                        : __byte_perm(words[2 * i], words[2 * i + 1], odd ? 0x7632 : 0x5410);
      };
      pieces[odd] = {word(0), word(1), word(2), word(3)};
    }
  }
};

}  // namespace cubedock::gpu::quantized
