// The host's side of kernels/matmul.glsl.
#pragma once

#include "commands/pipelines.hpp"

#include <cubedock/sdk/matmul.hpp>

#include <array>
#include <cstdint>
#include <string>

namespace cubedock::vulkan {

using Problem = sdk::MatmulProblem;

/// Shaders read operands in pieces of this many bytes.
constexpr std::uint32_t chunk_size = 16;

constexpr std::uint32_t element_size(DType dtype) {
  return static_cast<std::uint32_t>(size_of(dtype));
}

constexpr std::uint32_t chunk_length(DType dtype) { return chunk_size / element_size(dtype); }

constexpr DType sum_type(DType input) {
  return input == DType::I8 ? DType::I32 : input == DType::F64 ? DType::F64 : DType::F32;
}

inline std::string shader_name(std::string_view source, DType dtype) {
  return std::string{source}.append("_").append(to_string(dtype));
}

/// How an operand's lines lie: along K or across it, `step` elements from one value to the next.
struct LineForm {
  std::uint32_t k_major = 1, step = 1, aligned = 0;
};

/// The upper halves of a matrix's strides, which are nearly always zero. Those of A and B are of
/// their `Lines`.
struct HighStrides {
  std::uint32_t batch = 0, row = 0, column = 0;
};

constexpr HighStrides high_strides(const sdk::Matrix& matrix) {
  const auto high = [](std::uint64_t stride) { return static_cast<std::uint32_t>(stride >> 32); };
  return {high(matrix.batch_stride), high(matrix.row_stride), high(matrix.column_stride)};
}

/// The specialization constants, in the order of their ids. Sizes and the lower halves of the
/// strides between lines are not among them, so one pipeline serves every shape.
struct Constants {
  std::uint32_t units = 0;
  DType input_type{}, output_type{};
  Activation activation{};
  std::uint32_t has_c = 0, has_bias = 0, d_aligned = 0;
  LineForm a, b;
  std::uint32_t tile_m = 1, tile_n = 1, tile_k = 1, stages = 1, right_fragments = 1;
  std::uint32_t partition_m = 1, partition_n = 1, planes_k = 1;
  std::uint32_t fragment_m = 1, fragment_n = 1, fragment_k = 1;
  std::uint32_t shared_length = 1, has_wide_tiles = 0, is_pipelined = 0;
  HighStrides a_high, b_high, c_high, d_high, bias_high;
  std::uint32_t strip_fragments = 1, stores_directly = 0;
};

/// The push constants.
struct Arguments {
  using Bits = std::array<std::uint32_t, 2>;

  struct Operand {
    Bits address;
    std::uint32_t batch_stride, line_stride;
  };

  struct Matrix {
    Bits address;
    std::uint32_t batch_stride, row_stride, column_stride;
  };

  Bits alpha, beta;
  Operand a, b;
  Matrix c, d, bias;
  std::uint32_t m, n, k, batch, k_per_split;
};
static_assert(sizeof(Arguments) == max_argument_size);

/// Whether every row of the matrix is contiguous and starts on a chunk.
constexpr bool has_aligned_rows(const sdk::Matrix& matrix, DType dtype) {
  return matrix.column_stride == 1 && matrix.alignment == chunk_size &&
         (matrix.row_stride | matrix.batch_stride) % chunk_length(dtype) == 0;
}

/// A or B, as a matrix whose rows are its lines.
struct Lines {
  /// `operand` is `across` x `k`. Lines follow the smaller stride, unless they must follow K.
  constexpr Lines(const sdk::Matrix& operand, std::uint64_t across, std::uint64_t k, DType dtype,
                  bool must_follow_k = false) {
    // An axis of length one has no stride, and serves as contiguous if the other is not.
    const std::uint64_t k_step = k == 1 ? 1 : operand.column_stride;
    const std::uint64_t across_step = across == 1 ? 1 : operand.row_stride;
    const bool k_major = must_follow_k || operand.column_stride == 1 ||
                         (operand.row_stride != 1 && across_step != 1 && k_step <= across_step) ||
                         (k == 1 && operand.row_stride != 1);
    matrix = k_major ? operand : operand.transposed();
    matrix.column_stride = k_major ? k_step : across_step;
    count = k_major ? across : k;
    length = k_major ? k : across;
    form = {k_major, static_cast<std::uint32_t>(matrix.column_stride),
            has_aligned_rows(matrix, dtype)};
  }

  /// The elements that a tile spans at most.
  [[nodiscard]] constexpr std::uint64_t span(std::uint64_t across, std::uint64_t k) const {
    return (form.k_major != 0 ? across : k) * matrix.row_stride +
           (form.k_major != 0 ? k : across) * matrix.column_stride;
  }

  sdk::Matrix matrix;
  std::uint64_t count, length;
  LineForm form;
};

constexpr Lines left_lines(const Problem& p, bool must_follow_k = false) {
  return {p.a, p.m, p.k, p.input, must_follow_k};
}

constexpr Lines right_lines(const Problem& p) { return {p.b.transposed(), p.n, p.k, p.input}; }

constexpr bool has_aligned_operands(const Problem& p) {
  return left_lines(p).form.aligned != 0 && right_lines(p).form.aligned != 0;
}

}  // namespace cubedock::vulkan
