#include "cuda_hip/matmul/plan.hpp"

#include "cuda_hip/stream.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

namespace cubedock::gpu {
namespace {

/// The bytes, up to 16, that divide the address of every row.
std::uint32_t row_alignment(const sdk::Matrix& matrix, DType dtype) {
  const std::uint64_t strides = (matrix.batch_stride | matrix.row_stride) * size_of(dtype);
  return 1U << std::countr_zero(matrix.alignment | strides);
}

std::uint64_t quad_alignment(DType dtype) {
  return std::min<std::uint64_t>(4 * size_of(dtype), 16);
}

/// `matrix` is `extent` x `k`.
Factor factor_of(sdk::Matrix matrix, std::uint64_t extent, std::uint64_t k, DType dtype) {
  // An axis of one element is contiguous whatever its stride, but makes the shortest of lines.
  const auto preference = [](std::uint64_t length, std::uint64_t stride) {
    return stride == 1 ? 0 : length == 1 ? 1 : stride == 0 ? UINT64_MAX : stride;
  };
  const bool k_major = preference(k, matrix.column_stride) <= preference(extent, matrix.row_stride);
  if (!k_major) matrix = matrix.transposed();
  const std::uint64_t element_stride = (k_major ? k : extent) == 1 ? 1 : matrix.column_stride;
  return {.data = nullptr,
          .batch_stride = matrix.batch_stride,
          .line_stride = matrix.row_stride,
          .element_stride = element_stride,
          .x_stride = k_major ? matrix.row_stride : element_stride,
          .k_stride = k_major ? element_stride : matrix.row_stride,
          .alignment = element_stride == 1 ? row_alignment(matrix, dtype) : 0,
          .k_major = k_major};
}

Term term_of(const sdk::Matrix& matrix) {
  return {nullptr, matrix.batch_stride, matrix.row_stride, matrix.column_stride};
}

Coefficient coefficient_of(double value, DType output) {
  const bool whole = output == DType::I32;
  return {value, static_cast<float>(value),
          whole ? static_cast<std::int32_t>(std::llround(std::fmod(value, 0x1p32))) : 0};
}

}  // namespace

Factor left_factor(const sdk::MatmulProblem& problem) {
  return factor_of(problem.a, problem.m, problem.k, problem.input);
}

Factor right_factor(const sdk::MatmulProblem& problem) {
  return factor_of(problem.b.transposed(), problem.n, problem.k, problem.input);
}

bool is_gathered(const Factor& factor, DType input) {
  return factor.alignment < quad_alignment(input);
}

void require_contiguous_lines(const sdk::MatmulProblem& problem) {
  if (left_factor(problem).alignment == 0 || right_factor(problem).alignment == 0) {
    sdk::refuse("A and B must each have contiguous rows or columns");
  }
}

std::uint64_t tile_count(const sdk::MatmulProblem& problem, const TileShape& shape) {
  return problem.batch * divide_up(problem.m, shape.m) * divide_up(problem.n, shape.n);
}

MatmulParameters make_parameters(const sdk::MatmulProblem& problem, const TileShape& shape,
                                 std::uint64_t split_k) {
  const std::uint64_t tiles_m = divide_up(problem.m, shape.m);
  const std::uint64_t tiles_n = divide_up(problem.n, shape.n);
  MatmulParameters p{};
  p.a = left_factor(problem);
  p.b = right_factor(problem);
  p.batch = problem.batch;
  p.m = problem.m;
  p.n = problem.n;
  p.k = problem.k;
  p.split_k = SmallDivisor::of(split_k);
  p.tiles_per_matrix = SmallDivisor::of(tiles_m * tiles_n);
  p.tiles_per_band = SmallDivisor::of(std::min<std::uint64_t>(band_height, tiles_m) * tiles_n);
  p.tiles_n = SmallDivisor::of(tiles_n);
  p.tiles_m = static_cast<std::uint32_t>(tiles_m);
  p.last_rows = static_cast<std::uint32_t>(problem.m - (tiles_m - 1) * shape.m);
  p.last_columns = static_cast<std::uint32_t>(problem.n - (tiles_n - 1) * shape.n);
  p.tiny_tiles_per_matrix = Divisor::of(tiles_m * tiles_n);
  p.k_per_split = divide_up(problem.k, split_k * shape.k) * shape.k;
  p.output = problem.output;
  p.activation = problem.activation;
  p.fused = problem.c.present() || problem.bias.present() || problem.scale_a.present() ||
            problem.scale_b.present() || problem.activation != Activation::None;
  p.d_aligned = problem.d.column_stride == 1 &&
                row_alignment(problem.d, problem.output) >= quad_alignment(problem.output);
  p.d = term_of(problem.d);
  p.c = term_of(problem.c);
  p.bias = term_of(problem.bias);
  p.scale_a = term_of(problem.scale_a);
  p.scale_b = term_of(problem.scale_b);
  return p;
}

void bind(MatmulParameters& p, const sdk::MatmulArguments& arguments) {
  p.a.data = pointer_to(arguments.a);
  p.b.data = pointer_to(arguments.b);
  p.c.data = arguments.beta != 0 ? pointer_to(arguments.c) : nullptr;
  p.d.data = pointer_to(arguments.d);
  p.bias.data = pointer_to(arguments.bias);
  p.scale_a.data = pointer_to(arguments.scale_a);
  p.scale_b.data = pointer_to(arguments.scale_b);
  p.alpha = coefficient_of(arguments.alpha, p.output);
  p.beta = coefficient_of(arguments.beta, p.output);
}

void Plan::run(sdk::Stream& stream, const sdk::MatmulArguments& given) const {
  auto& own_stream = static_cast<Stream&>(stream);
  const sdk::MatmulArguments arguments = transposed_ ? given.transposed() : given;
  MatmulParameters p = parameters_;
  bind(p, arguments);
  if (p.split_k.value > launch_.cluster_size) {
    p.counters = own_stream.counters();
    p.partial_sums = pointer_to(arguments.scratch);
  }
  own_stream.launch(function_, launch_, p);
}

}  // namespace cubedock::gpu
