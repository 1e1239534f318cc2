#include "matmul/hopper/operand.hpp"

#include "matmul/hopper/images.hpp"

#include <algorithm>
#include <bit>

namespace cubedock::gpu::hopper {
namespace {

unsigned log2_up(std::uint64_t value) { return static_cast<unsigned>(std::bit_width(value - 1)); }

/// Plans the copy of `matrix`, with its rows and columns as they will lie.
void plan_copy(Operand& operand, const sdk::MatmulProblem& problem, const sdk::Matrix& matrix,
               std::uint64_t rows, std::uint64_t columns) {
  const bool split = is_split(problem);
  const DType dtype = split ? DType::BF16 : problem.input;
  const std::uint64_t batch = matrix.batch_stride != 0 ? problem.batch : 1;
  // Rows that start on a line are loaded in fewer pieces, which repays the padding of long ones.
  const std::uint64_t row_size = columns * size_of(dtype);
  const std::uint64_t padded =
      round_up(row_size, split || row_size > 2 * line_size ? line_size : chunk_size);
  const std::uint64_t pitch = split ? padded * split_terms : padded;
  operand.tiled = {
      dtype, {split ? pitch / size_of(dtype) : columns, rows, batch}, {pitch, rows * pitch}};
  operand.copy_size = round_up(batch * rows * pitch, line_size);

  // A plane reads along a row if that is contiguous, and otherwise across rows.
  constexpr unsigned patch_area = std::countr_zero(helper_cube_size * chunks_per_unit);
  const unsigned preferred_width = matrix.column_stride == 1 ? 5 : 1;
  const unsigned width_to_fill = patch_area - std::min(log2_up(rows), patch_area);
  const std::uint64_t chunks = padded / chunk_size;
  const unsigned width = std::min(std::max(preferred_width, width_to_fill), log2_up(chunks));
  const std::uint64_t across = divide_up(chunks, 1U << width);
  const std::uint64_t down = divide_up(rows, 1U << (patch_area - width));
  if (batch * across * down >= 1U << 30) sdk::refuse("an operand has too many rows to repack");
  operand.repacking = {
      .source = {nullptr, matrix.batch_stride, matrix.row_stride, matrix.column_stride},
      .destination = nullptr,
      .cubes = narrow(batch * across * down),
      .columns = narrow(columns),
      .rows = narrow(rows),
      .pitch = narrow(pitch / chunk_size),
      .patch_width = width,
      .patches_across = Divisor::of(across),
      .patches_down = Divisor::of(down)};
}

/// `matrix` is `extent` x k.
Operand operand_of(const sdk::MatmulProblem& problem, const sdk::Matrix& matrix,
                   std::uint64_t extent) {
  Operand operand;
  operand.extent = extent;
  const DType dtype = problem.input;
  const bool has_panels = size_of(dtype) == 2;
  if (!is_split(problem) && is_addressable(matrix, dtype, extent, problem.k)) {
    operand.tiled = describe(matrix, dtype, problem.batch, extent, problem.k);
  } else if (has_panels && is_addressable(matrix.transposed(), dtype, problem.k, extent)) {
    operand.in_panels = true;
    operand.tiled = describe(matrix.transposed(), dtype, problem.batch, problem.k, extent);
  } else if (has_panels && matrix.row_stride == 1 && extent >= panel_side) {
    operand.in_panels = true;
    plan_copy(operand, problem, matrix.transposed(), problem.k, extent);
  } else {
    plan_copy(operand, problem, matrix, extent, problem.k);
  }
  return operand;
}

}  // namespace

bool is_addressable(const sdk::Matrix& matrix, DType dtype, std::uint64_t rows,
                    std::uint64_t columns) {
  const auto is_allowed = [size = size_of(dtype)](std::uint64_t stride) {
    return stride * size % chunk_size == 0 && stride < (std::uint64_t{1} << 40) / size;
  };
  return matrix.alignment >= chunk_size && (matrix.column_stride == 1 || columns == 1) &&
         (matrix.row_stride != 0 || rows == 1) && is_allowed(matrix.row_stride) &&
         is_allowed(matrix.batch_stride);
}

Tiled describe(const sdk::Matrix& matrix, DType dtype, std::uint64_t batch, std::uint64_t rows,
               std::uint64_t columns) {
  const std::uint64_t size = size_of(dtype);
  // An axis of one element is never stepped along, but must still have a valid stride.
  const auto in_bytes = [&](std::uint64_t stride) {
    return stride != 0 ? stride * size : round_up(columns * size, chunk_size);
  };
  return {dtype,
          {columns, rows, matrix.batch_stride != 0 ? batch : 1},
          {in_bytes(matrix.row_stride), in_bytes(matrix.batch_stride)}};
}

std::array<Operand, 2> operands_of(const sdk::MatmulProblem& problem) {
  return {operand_of(problem, problem.a, problem.m),
          operand_of(problem, problem.b.transposed(), problem.n)};
}

}  // namespace cubedock::gpu::hopper
