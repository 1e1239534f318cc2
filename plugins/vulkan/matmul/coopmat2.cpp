// The host's side of kernels/coopmat2.comp.
#include "matmul/kernel.hpp"
#include "matmul/kernels.hpp"

#include <algorithm>
#include <string>

namespace cubedock::vulkan {
namespace {

class Coopmat2 final : public Kernel {
 public:
  Coopmat2(const Adapter& adapter, Pipelines& pipelines)
      : Kernel(adapter, pipelines,
               {"coopmat2", "NV_cooperative_matrix2: a cube multiplies whole tiles of tensors",
                matrix_dtypes(adapter.cube_matrices.shapes)},
               {"stages", "planes", "repack"}) {}

 private:
  [[nodiscard]] std::vector<Tiling> proposals(const Problem& /*problem*/) const override {
    return {{32, 64, 128, 4}, {64, 64, 64, 4}, {128, 128, 64, 4}};
  }

  Cube design(const Problem& problem, Tiling& tiling) const override {
    const CubeMatrices& matrices = adapter_.cube_matrices;
    const std::uint32_t plane_size = adapter_.info.plane_size;
    if (tiling.planes == 0)
      tiling.planes = (tiling.m * tiling.n > 128 * 128 ? 256 : 128) / plane_size;
    const std::uint32_t units = tiling.planes * plane_size;
    const auto shape = std::ranges::find_if(matrices.shapes, [&](const MatrixShape& listed) {
      return listed.input == problem.input && listed.units == units;
    });
    if (shape == matrices.shapes.end()) {
      sdk::refuse("the device has no matrices for " + std::to_string(tiling.planes) + " planes");
    }
    require_multiple("tile_m", tiling.m, shape->m);
    require_multiple("tile_n", tiling.n, shape->n);
    require_multiple("tile_k", tiling.k, shape->k);
    require_at_most("a tile's side", std::max({tiling.m, tiling.n, tiling.k}), matrices.max_side);
    require_at_most("the number of sums in a unit's registers", tiling.m * tiling.n / units, 256);
    require_at_most("stages", tiling.stages, 16);
    check_tensor(left_lines(problem), tiling.m, problem.input);
    check_tensor(right_lines(problem), tiling.n, problem.input);
    require_at_most("the span of a tile of D", tiling.m * problem.d.row_stride,
                    INT32_MAX / size_of(problem.output));

    const double size = element_size(problem.input);
    const double staged = size * (tiling.m + tiling.n) * tiling.k;
    // The driver reads a tile that crosses an edge element by element.
    const bool has_edges =
        (problem.m % tiling.m | problem.n % tiling.n | problem.k % tiling.k) != 0;
    return {.shader = shader_name("coopmat2", problem.input),
            .constants = {.units = units},
            .demand = {.shared_bytes = matrices.reserved_shared_memory,
                       .registers = 64 + (1.0 * tiling.m * tiling.n + staged / 4) / units,
                       .arithmetic_cycles = size * tiling.m * tiling.n * tiling.k / 1950,
                       .shared_traffic = (has_edges ? 30 : 5) * staged,
                       .finishing_cycles = 0.15 * tiling.m * tiling.n}};
  }

  static void check_tensor(const Lines& lines, std::uint32_t width, DType dtype) {
    if (lines.form.aligned == 0) {
      sdk::refuse("without repack, A and B must have contiguous lines that start on 16 bytes");
    }
    if (lines.count > 1 && lines.matrix.row_stride < lines.length) {
      sdk::refuse("the lines of A and B must not overlap");
    }
    require_at_most("the span of a cube's part of A or B",
                    lines.span(width, lines.form.k_major != 0 ? lines.length : lines.count),
                    INT32_MAX / size_of(dtype));
  }
};

}  // namespace

std::shared_ptr<sdk::MatmulKernel> create_coopmat2(const Adapter& adapter, Pipelines& pipelines) {
  if (adapter.cube_matrices.shapes.empty()) return nullptr;
  return std::make_shared<Coopmat2>(adapter, pipelines);
}

}  // namespace cubedock::vulkan
