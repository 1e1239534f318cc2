#include "matmul/hopper/tensor_maps.hpp"

#include <array>

namespace cubedock::gpu::hopper {
namespace {

CUtensorMapDataType plain_bits(DType dtype) {
  if (size_of(dtype) == 1) return CU_TENSOR_MAP_DATA_TYPE_UINT8;
  if (size_of(dtype) == 8) return CU_TENSOR_MAP_DATA_TYPE_UINT64;
  return size_of(dtype) == 2 ? CU_TENSOR_MAP_DATA_TYPE_UINT16 : CU_TENSOR_MAP_DATA_TYPE_UINT32;
}

/// Only a box whose rows are whole lines is swizzled.
CUtensorMap encode(const Context& context, const Tiled& tiled, CUtensorMapDataType type,
                   unsigned box_rows, unsigned box_columns) {
  return encode_map(context, type, tiled.extents, tiled.strides,
                    std::array{box_columns, box_rows, 1U},
                    box_columns * size_of(tiled.dtype) == line_size);
}

unsigned elements_per_line(DType dtype) { return line_size / narrow(size_of(dtype)); }

Tiled output_of(const sdk::MatmulProblem& problem, const Tiling& tiling, const Geometry& geometry) {
  if (tiling.reduction == Reduction::Scratch) {
    const std::uint64_t pitch = geometry.slice_pitch;
    return describe({problem.m * pitch, pitch, 1}, DType::F32, problem.batch * tiling.split_k,
                    problem.m, pitch);
  }
  return geometry.store == Store::Bulk
             ? describe(problem.d, problem.output, problem.batch, problem.m, problem.n)
             : describe(problem.d.transposed(), problem.output, problem.batch, problem.n,
                        problem.m);
}

}  // namespace

CUtensorMap encode_map(const Context& context, CUtensorMapDataType type,
                       std::span<const std::uint64_t> extents,
                       std::span<const std::uint64_t> strides, std::span<const std::uint32_t> box,
                       bool is_swizzled) {
  const std::array<cuuint32_t, 5> element_strides{1, 1, 1, 1, 1};
  CUtensorMap map;
  void* const placeholder = &map;  // Any aligned address will do.
  const Context::Scope scope{context};
  context.driver.encode_tensor_map(
      &map, type, narrow(extents.size()), placeholder, extents.data(), strides.data(), box.data(),
      element_strides.data(), CU_TENSOR_MAP_INTERLEAVE_NONE,
      is_swizzled ? CU_TENSOR_MAP_SWIZZLE_128B : CU_TENSOR_MAP_SWIZZLE_NONE,
      CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
  // A copy, since GCC may not align the place of a result to the 64 bytes that the driver asks for.
  return CUtensorMap{map};
}

CUtensorMap operand_map(const Context& context, const Operand& operand, const StagePart& part,
                        Precision precision) {
  const DType dtype = operand.tiled.dtype;
  // The copy engine rounds to tf32, where the tensor cores would only cut.
  const auto type = dtype == DType::F32 && precision == Precision::Tf32
                        ? CU_TENSOR_MAP_DATA_TYPE_TFLOAT32
                        : plain_bits(dtype);
  return encode(context, operand.tiled, type, part.box_lines, elements_per_line(dtype));
}

std::vector<CUtensorMap> output_maps(const Context& context, const Product& product,
                                     const Tiling& tiling, const Geometry& geometry) {
  if (!is_bulk(geometry.store)) return {};
  const Tiled output = output_of(product.problem, tiling, geometry);
  const auto type = plain_bits(output.dtype);
  const unsigned width = elements_per_line(output.dtype);
  std::vector<CUtensorMap> maps;
  for (const unsigned columns : {width, tiling.tile_n % width}) {
    if (columns == 0) continue;
    maps.push_back(geometry.store == Store::Bulk
                       ? encode(context, output, type, plane_rows, columns)
                       : encode(context, output, type, columns, plane_rows));
  }
  return maps;
}

}  // namespace cubedock::gpu::hopper
